#include "runs/folders.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/format.hpp"
#include "os/replace_file.hpp"
#include "record/label.hpp"
#include "runs/run_series.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

bool is_name_in_a_run(const fs::path& name) {
  // Earlier releases left files for each rank, whose folders must go too.
  constexpr std::array of_ranks{".letter", ".supplement", ".answer", ".promise"};
  constexpr std::array of_the_run{
      status_name, history_name,    stand_in_name,     request_name,
      answer_name, invitation_name, last_updates_name, std::string_view("stop")};
  return std::ranges::count(of_the_run, name.native()) > 0 ||
         std::ranges::count(of_ranks, name.extension().native()) > 0;
}

/// A Status is written by a rename, which stamps the run's folder.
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
    if (++newer > most && now - time > RunSeries::open_for && is_own_folder(job)) remove_job(job);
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
  constexpr double one_day = 86400;
  const fs::path stamp = root / ".rankbar-cleared";
  const double now = time_in(root);
  const std::vector<fs::path> entries = entries_of(root);
  clear_surplus_unnamed_jobs(entries, now);
  if (now - modified_at(stamp) < one_day) return;
  replace_private_file(stamp, "rankbar directory 1\n");
  for (const fs::path& job : entries) {
    if (job.extension() == job_suffix && is_own_folder(job) &&
        now - last_written_at(job) > 7 * one_day)
      remove_job(job);
  }
}

}  // namespace rankbar::detail
