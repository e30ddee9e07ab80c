#include "exchange/store/folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "record/label.hpp"
#include "system/clock.hpp"
#include "system/file.hpp"
#include "system/format.hpp"
#include "system/replace_file.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

constexpr double day = 86400;

/// Every write is a rename, which stamps the run's folder.
double last_written_at(const fs::path& job) {
  double latest = modified_at(job);
  for (const fs::path& run : entries_of(job)) latest = std::max(latest, modified_at(run));
  return latest;
}

void remove_job(const fs::path& job) {
  std::error_code ignored;
  for (const fs::path& entry : entries_of(job)) {
    if (is_own_folder(entry)) remove_run(entry);
    if (entry.extension() == archive_suffix || entry.filename() == sweep_stamp_name ||
        (fs::is_symlink(entry, ignored) && !fs::exists(entry, ignored)))
      unlink(entry.c_str());
  }
  rmdir(job.c_str());
}

/// Each start of a small program outside a scheduler makes one.
void clear_surplus_unnamed_jobs(const std::vector<fs::path>& entries, double now) {
  constexpr std::size_t most = 100;
  const std::array<std::string, 3> starts{
      file_name_for(host_name()).substr(0, file_name_for(host_name()).find('+')) + "-", "mpi-",
      "torch-"};
  std::vector<fs::path> unnamed;
  std::ranges::copy_if(entries, std::back_inserter(unnamed), [&](const fs::path& job) {
    return job.extension() == job_suffix &&
           std::ranges::any_of(starts, [&](const std::string& start) {
             return job.filename().native().starts_with(start);
           });
  });
  if (unnamed.size() < most + most / 5) return;
  std::multimap<double, fs::path, std::greater<>> by_time;
  for (const fs::path& job : unnamed) by_time.emplace(last_written_at(job), job);
  std::size_t newer = 0;
  for (const auto& [time, job] : by_time) {
    if (++newer > most && now - time > RunFolder::open_for && is_own_folder(job)) remove_job(job);
  }
}

}  // namespace

bool is_own_folder(const fs::path& folder) {
  struct stat info {};
  return lstat(folder.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid();
}

void remove_run(const fs::path& run) {
  std::error_code ignored;
  for (const fs::path& file : entries_of(run)) {
    const std::string name = file.filename();
    if (is_name_in_a_run(name) || name.starts_with(".rankbar-")) fs::remove(file, ignored);
  }
  rmdir(run.c_str());
}

void make_private_folders(const fs::path& folder) {
  fs::path made;
  for (const fs::path& part : folder) {
    made /= part;
    // An automounter or a read-only parent may refuse to make a folder that is there.
    if (mkdir(made.c_str(), 0700) != 0 && errno != EEXIST && !fs::is_directory(made)) {
      throw std::system_error(errno, std::generic_category());
    }
  }
}

std::optional<fs::path> root_folder(const std::optional<std::string>& configured,
                                    const Variables& variables) {
  if (configured) return *configured;
  if (const auto state = variables("XDG_STATE_HOME"); state && state->starts_with('/'))
    return fs::path(*state) / "rankbar";
  if (const auto home = variables("HOME")) return fs::path(*home) / ".local/state/rankbar";
  return std::nullopt;
}

fs::path job_folder(const fs::path& root, std::string_view job) {
  return root / (file_name_for(job) + std::string(job_suffix));
}

std::string file_name_for(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string name(text.substr(0, longest));
  for (char& character : name) {
    const bool plain =
        (character >= '0' && character <= '9') || (character >= 'a' && character <= 'z') ||
        (character >= 'A' && character <= 'Z') || character == '-' || character == '_';
    if (!plain) character = '_';
  }
  return name == text ? name : format_text("{}+{:016x}", name, key_of({}, text));
}

std::string fresh_run_name() {
  std::random_device random;
  return format_text("{:08x}{:08x}", random(), random());
}

double time_in(const fs::path& folder) {
  const fs::path probe = folder / (".rankbar-" + fresh_run_name());
  const File file(open(probe.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const double time = modified_at(probe);
  unlink(probe.c_str());
  return time > 0 ? time : unix_time();
}

void clear_old_jobs(const fs::path& root) {
  const fs::path stamp = root / ".rankbar-cleared";
  const double now = time_in(root);
  const std::vector<fs::path> entries = entries_of(root);
  clear_surplus_unnamed_jobs(entries, now);
  if (now - modified_at(stamp) < day) return;
  replace_private_file(stamp, "rankbar directory 1\n");
  for (const fs::path& job : entries) {
    if (job.extension() == job_suffix && is_own_folder(job) && now - last_written_at(job) > 7 * day)
      remove_job(job);
  }
}

fs::path RunFolder::find_run() {
  const auto run = [&](int number) {
    return fs::path(format_text("{}.{}", stem_.native(), number));
  };
  const auto snapshot = [&](int number) {
    return run(number) / format_text("{}{}", rank_, snapshot_suffix);
  };
  int number = 1;
  if (matching_ == Matching::latest_run) {
    // Old runs may have been archived, so the numbers can have gaps.
    for (const fs::path& other : entries_of(stem_.parent_path())) {
      if (other.stem() == stem_.filename() && other.has_extension())
        number = std::max(number, 1 + std::atoi(other.extension().native().substr(1).c_str()));
    }
    const double now = time_in(root());
    while (number > 1 && !fs::exists(snapshot(number - 1)) &&
           now - modified_at(run(number - 1)) < open_for &&
           (is_over_ == nullptr || !is_over_(run(number - 1), now)))
      --number;
  }
  for (;; ++number) {
    make_private_folders(run(number));
    // An empty file reserves this rank's place in the run.
    if (File(open(snapshot(number).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) break;
    if (errno != EEXIST) throw std::system_error(errno, std::generic_category());
  }
  if (number > 1 && matching_ == Matching::in_order) earlier_snapshot_ = snapshot(number - 1);
  return run(number);
}

fs::path RunFolder::known_path() {
  const std::lock_guard lock(mutex_);
  return matching_ == Matching::agreed ? stem_ : path_;
}

fs::path RunFolder::earlier_snapshot() {
  const std::lock_guard lock(mutex_);
  return earlier_snapshot_;
}

fs::path RunFolder::path() try {
  const std::lock_guard lock(mutex_);
  if (path_.empty()) {
    make_private_folders(stem_.parent_path());
    if (!is_own_folder(stem_.parent_path()))
      throw std::system_error(EACCES, std::generic_category());
    path_ = matching_ == Matching::agreed ? stem_ : find_run();
  }
  if (!fs::exists(path_)) make_private_folders(path_);
  return path_;
} catch (const std::system_error& error) {
  throw std::runtime_error(format_text(
      R"(cannot use "{}": {}; set RANKBAR_DIR to a folder of your own that all hosts share)",
      stem_.parent_path().native(), error.code().message()));
}

}  // namespace rankbar::detail
