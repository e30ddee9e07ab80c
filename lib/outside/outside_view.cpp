#include "outside/outside_view.hpp"

#include <algorithm>
#include <map>

#include "alerts/finding.hpp"
#include "alerts/time_limit.hpp"
#include "logs/position.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "outside/find_logs.hpp"
#include "outside/host_processes.hpp"
#include "outside/log_status.hpp"
#include "outside/siblings.hpp"
#include "record/freshness.hpp"
#include "record/numbers.hpp"
#include "status/validity.hpp"

namespace rankbar::cli {

namespace {

Surroundings surroundings_of(const OpenLog& open) {
  Surroundings around{detail::unix_time(), open.is_alive()};
  if (open.writer != 0 && !is_only_a_helper(open.writer))
    around.process_started_at = around.now - detail::age_of_process(open.writer);
  // A job's errors often go to a file of the same name.
  const std::filesystem::path& path = open.log->path();
  if (path.extension() != ".err" && around.is_alive != true)
    around.last_words = last_words_in(std::filesystem::path(path).replace_extension(".err"),
                                      open.log->times().modified_at - 60);
  return around;
}

void mark_suspended(Status& status) {
  detail::keep_running(status);
  detail::drop_etas(status);
  detail::drop_rates(status.bars);
  status.time_left = status.time_to_stop = std::nullopt;
  status.cause = detail::suspended_cause;
}

Status status_of(const OpenLog& open, const Surroundings& around, LogShelf& shelf) {
  Status status = status_of_log(
      *open.log, around, around.is_alive != false ? find_sibling(*open.log, shelf) : nullptr);
  const std::vector<detail::ThreadInfo> threads = detail::threads_of(open.writer);
  if (status.state == State::running && !threads.empty() &&
      std::ranges::all_of(threads, &detail::ThreadInfo::stopped)) {
    status.alerts.clear();
    mark_suspended(status);
  }
  return status;
}

/// Shows the latest log that has progress, or a later one if that has not ended well. All are
/// steps.
template <class SurroundingsOf>
OutsideView view_of_logs(const std::vector<OpenLog>& logs, LogShelf& shelf,
                         SurroundingsOf surroundings) {
  OutsideView view;
  std::vector<Step> steps;
  for (const OpenLog& open : logs) {
    Status status = status_of(open, surroundings(open), shelf);
    steps.insert(steps.end(), status.steps.begin(), status.steps.end());
    if (!status.bars.empty() || view.status.bars.empty()) {
      view = {std::move(status), open};
    } else if (status.state != State::done) {
      std::tie(view.status.state, view.status.cause) = std::tie(status.state, status.cause);
    }
  }
  view.status.steps = std::move(steps);
  return view;
}

void add_time_limit(Status& status, const QueuedJob& job) {
  if (job.slurm.end == 0) return;
  const double left = std::max(0.0, detail::real(job.slurm.end) - status.time);
  status.time_left = left;
  if (status.bars.empty() || !status.bars[0].guessed.empty()) return;
  if (const auto late = detail::find_time_limit(status.bars, status.elapsed, left))
    status.alerts.push_back({name_of(late->kind), {}, {}, late->text, 3});
}

}  // namespace

void add_cause(Status& status, const detail::SlurmJob& job) {
  using namespace detail;
  const std::map<std::string_view, std::string_view> causes{
      {"TIMEOUT", time_limit_cause},
      {"DEADLINE", "ended by SLURM at its deadline"},
      {"CANCELLED", "cancelled in SLURM"},
      {"PREEMPTED", "preempted by SLURM"},
      {"NODE_FAIL", "one of its nodes failed"},
      {"OUT_OF_MEMORY", "out of memory"}};
  const bool is_unheard =
      status.state == State::running ||
      (status.state == State::stale && status.age > freshness_timeout(status.period));
  if (job.is_suspended() && is_unheard) {
    mark_suspended(status);
  } else if (const auto cause = causes.find(job.state);
             cause != causes.end() && status.state != State::done && !status.tasks) {
    if (status.state != State::stopped) status.state = State::failed;
    mark_stale(status);
    status.time_left = status.time_to_stop = std::nullopt;
    status.cause = cause->second;
  }
}

bool is_later_step(const Status& outside, const Status& reported) {
  return !outside.bars.empty() && outside.bars[0].state == State::running &&
         detail::modified_at(outside.read_from) > reported.time + 2;
}

OutsideView view_of_log(const std::filesystem::path& path, LogShelf& shelf) {
  std::error_code ignored;
  const OpenLog open =
      shelf.read(path, {std::filesystem::absolute(path, ignored).parent_path()}, true);
  Status status = status_of(open, surroundings_of(open), shelf);
  const ProgressReader* run = open.log->reader().run();
  if (const auto& match = shelf.options().match; match && open.log->progress().lines == 0) {
    const std::string_view text = run->state().bad_position.view();
    throw std::runtime_error(
        text.empty() ? detail::format_text(R"(no line of "{}" matches '{}')", path.native(), *match)
                     : detail::format_text(R"(the pattern's group matched "{}", which {})", text,
                                           problem_of_position(text)));
  }
  if (run == nullptr && status.state != State::failed) {
    throw std::runtime_error(detail::format_text(
        R"("{}" is not the log of a known program, and no number in it rises steadily; give --match with a pattern for its lines of progress)",
        path.native()));
  }
  return {std::move(status), open};
}

OutsideView view_of_folder(const std::filesystem::path& folder, LogShelf& shelf) {
  const std::vector<OpenLog> logs = logs_in_folder(folder, shelf);
  if (logs.empty())
    throw std::runtime_error(detail::format_text(
        R"("{}" holds no log that shows a program's progress)", folder.native()));
  return view_of_logs(logs, shelf, surroundings_of);
}

OutsideView view_of_job(const QueuedJob& job, const std::vector<QueuedJob>& queue,
                        LogShelf& shelf) {
  const detail::SlurmJob& slurm = job.slurm;
  const bool is_alive = slurm.is_alive();
  const std::vector<OpenLog> logs =
      job.is_pending() ? std::vector<OpenLog>{} : logs_of_job(job, queue, shelf);
  const std::string last_words =
      is_alive ? "" : last_words_in(job.errors, detail::real(slurm.start));
  const double since_start =
      job.is_pending() ? 0
                       : std::max(0.0, (is_alive ? detail::unix_time() : detail::real(slurm.end)) -
                                           detail::real(slurm.start));
  const double suspended_for = std::min(job.suspended_for, since_start);
  OutsideView view = view_of_logs(logs, shelf, [&](const OpenLog& open) {
    Surroundings around = surroundings_of(open);
    const bool is_latest = open.log == logs.back().log;
    // The script may go on after its program has failed.
    if (!is_alive) around.is_alive = false;
    if (is_alive && is_latest && !around.is_alive && open.log->progress().ending == Ending::none &&
        open.log->reader().state().last_words.view().empty())
      around.is_alive = true;
    around.job_started_at = detail::real(slurm.start);
    around.suspended_for = suspended_for;
    around.last_words = is_latest ? last_words : "";
    around.has_ended_well = is_latest && slurm.state == "COMPLETED";
    return around;
  });

  Status& status = view.status;
  status.time = detail::unix_time();
  status.job = status.allocation = job.id;
  status.attempt = job.restarts;
  status.exit_code = job.exit_code;
  status.elapsed = since_start - suspended_for;
  if (is_alive && job.is_pending()) {
    status.state = State::idle;
    status.cause = detail::format_text("{} ({})", detail::pending_cause, job.reason);
  } else if (is_alive) {
    status.state = State::running;
    status.cause.clear();
    if (slurm.is_suspended()) status.alerts.clear();
    if (!slurm.is_suspended()) add_time_limit(status, job);
  } else if (slurm.state != "COMPLETED") {
    if (status.state != State::failed) status.cause = last_words;
    if (status.state != State::stopped) status.state = State::failed;
  } else if (logs.empty()) {
    status.state = State::done;
  }
  add_cause(status, slurm);
  return view;
}

}  // namespace rankbar::cli
