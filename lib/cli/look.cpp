#include "cli/look.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "cli/overview.hpp"
#include "cli/target.hpp"
#include "estimate/deadline.hpp"
#include "job/config.hpp"
#include "output/phrases.hpp"
#include "output/screen.hpp"
#include "status/wording.hpp"
#include "status/words.hpp"
#include "system/clock.hpp"
#include "transport/folders.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

void tell(const Problems& problems, Problems& told) {
  for (const std::string& problem : problems) {
    if (told.insert(problem).second) fmt::print(stderr, "rankbar: {}\n", printable(problem));
  }
}

std::optional<Status> read_and_tell(const std::string& target, Problems& told) {
  Problems problems;
  auto status = read_target(target, problems);
  tell(problems, told);
  return status;
}

[[noreturn]] void throw_not_found(const std::string& target) {
  throw std::runtime_error(fmt::format(
      R"("{}" is neither a status file nor a job that has reported in "{}"; it may not have started, or may use another RANKBAR_DIR)",
      target, shared_directory().native()));
}

/// The answer to "will you finish in time?"
std::string verdict_of(const Status& status) {
  if (!status.time_left) return "";
  const std::string left = fmt::format("time limit in {}", duration_text(*status.time_left));
  const BarStatus* bar = last_to_end(status.bars);
  if (bar == nullptr) return left + "; with no ETA there is no telling whether that is enough";
  if (bar->eta_high.value_or(*bar->eta) <= *status.time_left)
    return left + ": enough for what is running";
  return left +
         (bar->eta_low.value_or(*bar->eta) > *status.time_left ? ": not enough" : ": a close call");
}

void print_report(const Status& status) {
  const auto print = [](const std::string& line) {
    if (!line.empty()) fmt::print("{}\n", line);
  };
  print(joined({printable(status.job), joined({job_text(status), age_text(status)}, ", ")}, ": "));
  print(tasks_text(status));
  for (const BarStatus& bar : status.bars) {
    print(bar.state == State::running ? progress_text(bar, EtaWriter().write(bar), status)
                                      : end_text(bar, status));
  }
  print(verdict_of(status));
  for (const Alert& alert : status.alerts) print(printable(alert.kind + ": " + alert.text));
}

std::string gist_of(const Status& status) {
  const BarStatus* bar = last_to_end(status.bars);
  if (bar == nullptr && !status.bars.empty()) bar = &status.bars.back();
  if (bar == nullptr) return "";
  const std::string eta = EtaWriter().write(*bar).figure;
  return joined({title_of(*bar), percent_of(*bar), count_text(*bar, Digits::brief),
                 printable(bar->unit), eta.empty() ? "" : "ETA " + eta},
                " ");
}

}  // namespace

int status(const std::string& target, bool as_json) {
  Problems told;
  const auto status = read_and_tell(target, told);
  if (!status) throw_not_found(target);
  if (as_json) {
    fmt::print("{}\n", to_json(*status));
  } else {
    print_report(*status);
  }
  return 0;
}

int watch(const std::string& target, bool wait) {
  const Config config = configure({}, variable);
  Screen screen(Surface::from_environment(), config.display,
                Log(config.log_interval, Log::Start::at_once));
  Problems told;
  for (bool seen = false;;) {
    const Stopwatch reading{};
    const auto status = read_and_tell(target, told);
    if (!status && (seen || !wait)) throw_not_found(target);
    if (status) screen.show(*status);
    if (status && is_last(*status)) return status->state == State::done ? 0 : 1;
    seen = status.has_value();
    // A large array has many files, and the file server is everyone's.
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::max(0.3, 20 * reading.seconds())));
  }
}

int list_jobs(bool as_json) {
  constexpr std::size_t most = 20;
  const fs::path root = shared_directory();
  std::vector<std::pair<double, fs::path>> jobs;
  for (const fs::path& job : entries_of(root)) {
    if (job.extension() != job_suffix) continue;
    double newest = 0;
    for (const fs::path& run : entries_of(job)) newest = std::max(newest, modified_at(run));
    jobs.emplace_back(newest, job);
  }
  std::ranges::sort(jobs, std::greater{});
  jobs.resize(std::min(jobs.size(), most));
  if (jobs.empty())
    fmt::print(stderr, "rankbar: no job has reported in {}\n", in_quotes(root.native()));

  const double now = time_in(root);
  constexpr std::string_view row = "{:<20} {:<8} {:>8}  {}\n";
  if (!as_json && !jobs.empty()) fmt::print(row, "JOB", "STATE", "UPDATED", "PROGRESS");
  Problems problems;
  for (const auto& [updated, job] : jobs) {
    std::vector<Run> runs = read_runs(job, now, problems);
    if (runs.empty()) continue;
    Status status = overview_of(std::move(runs));
    if (status.job.empty()) status.job = job.stem();
    if (as_json) {
      fmt::print("{}\n", to_json(status));
    } else {
      fmt::print(row, printable(status.job), name_of(status.state), duration_text(now - updated),
                 gist_of(status));
    }
  }
  Problems told;
  tell(problems, told);
  return 0;
}

}  // namespace rankbar::cli
