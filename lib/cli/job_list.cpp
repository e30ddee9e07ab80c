#include "cli/job_list.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/job_table.hpp"
#include "cli/target.hpp"
#include "os/format.hpp"
#include "output/output.hpp"
#include "output/phrases.hpp"
#include "record/numbers.hpp"
#include "runs/folders.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace {

namespace fs = std::filesystem;
using namespace detail;

class JobList {
 public:
  explicit JobList(const ListOptions& options) : options_(options) {}

  void ask_slurm() {
    if (auto queue = own_queue()) queue_ = *std::move(queue);
  }

  std::vector<ListedJob> read() {
    Problems problems;
    std::vector<ListedJob> jobs =
        options_.array.empty() ? reported_jobs(problems) : std::vector<ListedJob>{};
    tell(problems, told_);
    add_jobs_in_slurm(jobs);
    const auto order_of = [](const ListedJob& job) {
      const bool has_ended = is_last(job.status);
      const int group = has_ended ? 2 : (job.status.cause.starts_with(pending_cause) ? 1 : 0);
      return std::tuple(group, has_ended ? -job.updated_at : 0, job.status.job.size(),
                        job.status.job);
    };
    std::ranges::sort(jobs, {}, order_of);
    return jobs;
  }

 private:
  /// Those that SLURM knows, and the latest of the others.
  std::vector<std::pair<double, fs::path>> recent_folders(const fs::path& root) const {
    constexpr int most_others = 20;
    std::set<std::string> queued;
    for (const QueuedJob& job : queue_) queued.insert(job.id.substr(0, job.id.find('_')));
    std::vector<std::pair<double, fs::path>> folders;
    for (const fs::path& job : entries_of(root)) {
      if (job.extension() != job_suffix) continue;
      double newest = 0;
      for (const fs::path& run : entries_of(job)) newest = std::max(newest, modified_at(run));
      folders.emplace_back(newest, job);
    }
    std::ranges::sort(folders, std::greater{});
    int others = 0;
    std::erase_if(folders, [&](const auto& one) {
      return !queued.contains(one.second.stem()) && ++others > most_others;
    });
    return folders;
  }

  std::vector<ListedJob> reported_jobs(Problems& problems) const {
    const fs::path root = shared_directory();
    const double now = time_in(root);
    std::vector<ListedJob> jobs;
    for (const auto& [updated, folder] : recent_folders(root)) {
      try {
        std::vector<Run> runs = read_runs(folder, now, problems);
        if (runs.empty()) continue;
        ListedJob& job = jobs.emplace_back(
            ListedJob{overview_of(std::move(runs)), "", updated - now + unix_time()});
        if (job.status.job.empty()) job.status.job = folder.stem();
      } catch (const TransientError& error) {
        problems.insert(error.what());
      }
    }
    return jobs;
  }

  void add_jobs_in_slurm(std::vector<ListedJob>& jobs) {
    const auto reported = std::ssize(jobs);
    if (shelf_) shelf_->start_round();
    for (const QueuedJob& job : queue_) {
      if (!options_.array.empty() && !job.is_called(options_.array)) continue;
      const auto own =
          std::find_if(jobs.begin(), jobs.begin() + reported, [&](const ListedJob& one) {
            return one.status.allocation == job.id ||
                   (one.status.tasks && job.is_called(one.status.job));
          });
      const bool has_reported = own != jobs.begin() + reported;
      if (has_reported) own->name = job.name;
      if (has_reported && own->status.allocation == job.id && is_worth_asking_slurm(own->status))
        add_cause(own->status, job.slurm);
      if (has_reported && (own->status.tasks || !is_last(own->status) || !job.slurm.is_alive()))
        continue;
      if (!shelf_) shelf_.emplace(make_shelf(options_.reading));
      ListedJob outside{view_of_job(job, queue_, *shelf_).status, job.name, real(job.slurm.end)};
      if (!has_reported) {
        jobs.push_back(std::move(outside));
      } else if (is_later_step(outside.status, own->status) || job.is_pending()) {
        *own = std::move(outside);
      }
    }
  }

  const ListOptions& options_;
  std::vector<QueuedJob> queue_;
  std::optional<LogShelf> shelf_;
  Problems told_;
};

std::optional<WindowSize> window_of_output() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return WindowSize{size.ws_col, size.ws_row};
}

void print_table(const std::vector<ListedJob>& jobs) {
  std::optional<WindowSize> window = window_of_output();
  if (window) window->rows = 0;
  if (jobs.empty()) {
    fmt::print(stderr, "rankbar: SLURM has no job of yours, and no job has reported in {}\n",
               in_quotes(shared_directory().native()));
  } else {
    fmt::print("{}\n", joined(job_table(jobs, window), "\n"));
  }
}

}  // namespace

int list_jobs(const ListOptions& options) {
  JobList list(options);
  list.ask_slurm();
  const std::vector<ListedJob> jobs = list.read();
  if (!options.as_json || jobs.empty()) print_table(jobs);
  for (const ListedJob& job : options.as_json ? jobs : std::vector<ListedJob>{})
    fmt::print("{}\n", to_json(job.status));
  return 0;
}

int watch_jobs(const ListOptions& options) {
  constexpr double between_queries = 30;
  const bool is_live = window_of_output() && variable("TERM") != "dumb";
  JobList list(options);
  std::vector<ListedJob> jobs;
  double next_query = 0;
  double next_read = 0;
  std::string drawn;
  for (const Stopwatch clock{};; Wakeup().sleep(0.1)) {
    if (const double now = clock.seconds(); now >= next_read) {
      if (now >= next_query) list.ask_slurm();
      if (now >= next_query) next_query = clock.seconds() + between_queries;
      const Stopwatch cost{};
      jobs = list.read();
      // The file servers are everyone's.
      next_read = is_live
                      ? std::min(next_query, clock.seconds() + std::max(2.0, 50 * cost.seconds()))
                      : next_query;
      if (!is_live) print_table(jobs);
      if (!is_live &&
          std::ranges::all_of(jobs, [](const ListedJob& job) { return is_last(job.status); }))
        return 0;
    }
    // From the top of the window, so that a resize leaves nothing behind.
    const std::string frame =
        is_live
            ? "\x1b[H" + joined(job_table(jobs, window_of_output()), "\x1b[K\n") + "\x1b[K\n\x1b[J"
            : "";
    if (frame != drawn)
      fmt::print(
          "{}{}",
          drawn.empty()
              ? std::string(
                    static_cast<std::size_t>(window_of_output().value_or(WindowSize{}).rows), '\n')
              : "",
          frame);
    drawn = frame;
    if (std::fflush(stdout) != 0) throw_errno();
  }
}

}  // namespace rankbar::cli
