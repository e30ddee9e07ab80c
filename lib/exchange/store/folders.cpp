#include "exchange/store/folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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

bool is_own_folder(const fs::path& folder) {
  struct stat info {};
  return lstat(folder.c_str(), &info) == 0 && S_ISDIR(info.st_mode) && info.st_uid == geteuid();
}

/// Only what rankbar wrote, so a folder with anything else in it stays.
void remove_run(const fs::path& run) {
  std::error_code ignored;
  for (const fs::path& file : entries_of(run)) {
    const std::string name = file.filename();
    if (is_name_in_a_run(name) || name.starts_with(".rankbar-")) fs::remove(file, ignored);
  }
  rmdir(run.c_str());
}

}  // namespace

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
  if (now - modified_at(stamp) < day) return;
  replace_private_file(stamp, "rankbar directory 1\n");
  for (const fs::path& job : entries_of(root)) {
    if (job.extension() != job_suffix || !is_own_folder(job)) continue;
    // Every write is a rename, which stamps the run's folder.
    const std::vector<fs::path> runs = entries_of(job);
    const auto is_old = [&](const fs::path& path) { return now - modified_at(path) > 7 * day; };
    if (!is_old(job) || !std::ranges::all_of(runs, is_old)) continue;
    for (const fs::path& run : runs) {
      if (is_own_folder(run)) remove_run(run);
    }
    rmdir(job.c_str());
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
    while (fs::exists(run(number))) ++number;
    const double now = time_in(root());
    while (number > 1 && !fs::exists(snapshot(number - 1)) &&
           now - modified_at(run(number - 1)) < open_for)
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
