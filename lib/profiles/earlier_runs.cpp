#include "profiles/earlier_runs.hpp"

#include <fcntl.h>

#include <atomic>
#include <sstream>

#include "os/file.hpp"
#include "os/format.hpp"

namespace rankbar::detail {
namespace {

Strings own_command() {
  constexpr std::size_t most_bytes = 1 << 16;
  std::istringstream words(File::open("/proc/self/cmdline", O_RDONLY).read(most_bytes));
  Strings command;
  for (std::string word; std::getline(words, word, '\0');) command.push_back(word);
  return command;
}

}  // namespace

/// Shared with the worker, which may outlive the job.
struct EarlierRuns::Files {
  std::filesystem::path folder;
  RunIdentity identity;
  std::vector<StoredProfile> loaded;  // the worker's until `has_loaded`
  std::atomic<bool> has_loaded{false};
};

std::unique_ptr<EarlierRuns> EarlierRuns::start(const std::filesystem::path& root,
                                                const Launch& launch, const std::string& job_name,
                                                const std::optional<Strings>& command) try {
  static std::atomic<int> jobs_in_process{0};
  if (launch.rank != 0 || launch.attempt > 0) return nullptr;
  const Strings words = command ? *command : own_command();
  const auto identity = RunIdentity::of(
      words,
      format_text("{} {} {} {}", job_name, jobs_in_process++, launch.ranks, command.has_value()),
      format_text("{} {}", std::filesystem::current_path().native(),
                  launch.task ? launch.task->id : -1));
  if (!identity) return nullptr;

  auto runs = std::make_unique<EarlierRuns>();
  runs->reads_standard_input_ = words[0].ends_with("rankbar");
  runs->files_ = std::make_shared<Files>();
  runs->files_->folder = root / "profiles";
  runs->files_->identity = *identity;
  // This thread ends with its task.
  Worker(Worker::Runs::only_on_a_thread).post([files = runs->files_] {
    try {
      files->loaded = load_profiles(files->folder, files->identity);
      files->has_loaded = true;
    } catch (const std::exception&) {
      // The job then estimates from this run alone.
    }
  });
  return runs;
} catch (const std::system_error&) {
  return nullptr;  // without /proc or a working directory, the run cannot be recognised
}

std::optional<Expectation> EarlierRuns::observe(double now, const std::optional<JobProgress>& job) {
  followed_.reset();
  is_comparable_ = is_comparable_ && job;
  if (!job || !is_comparable_) return std::nullopt;
  recorder_.observe(now, *job);
  if (files_->has_loaded.exchange(false)) {
    for (StoredProfile& stored : std::exchange(files_->loaded, {})) {
      candidates_.push_back({ProfileFollower(std::move(stored.profile)), stored.time,
                             stored.has_same_arguments,
                             stored.has_same_arguments && !reads_standard_input_});
    }
  }
  std::optional<Expectation> best;
  for (Candidate& candidate : candidates_) {
    auto expected = candidate.follower.observe(now, *job);
    if (!expected || !(candidate.is_trusted || candidate.follower.is_confirmed())) continue;
    if (best && expected->weight < best->weight + 0.25) continue;
    best = std::move(expected);
    best->covers_the_job = candidate.has_same_arguments;
    followed_ = {candidate.time, candidate.follower.profile().duration,
                 candidate.has_same_arguments};
  }
  return best;
}

void EarlierRuns::save(double unix_time) {
  constexpr double longest_wait = 0.25;
  if (!is_comparable_ || recorder_.profile() == nullptr) return;
  worker_.post([files = files_, profile = *recorder_.profile(), unix_time] {
    try {
      save_profile(files->folder, files->identity, profile, unix_time);
    } catch (const std::exception&) {
      // Many clusters mount the home folder read-only, which is no fault of the job's.
    }
  });
  worker_.drain(longest_wait);
}

}  // namespace rankbar::detail
