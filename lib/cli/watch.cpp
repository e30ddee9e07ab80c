#include "cli/watch.hpp"

#include <algorithm>

#include "cli/job_list.hpp"
#include "cli/target.hpp"
#include "launch/launch.hpp"
#include "launch/slurm.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "os/thread.hpp"
#include "output/alert_command.hpp"
#include "output/screen.hpp"
#include "record/freshness.hpp"
#include "settings/config.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

constexpr double read_timeout = 300;
/// How long a job may stay unheard when nothing shows whether it is dead or only stopped.
constexpr double grace = 30;

/// Follows one job, and decides when it is over.
class Watcher {
 public:
  Watcher(const std::string& target, const WatchOptions& options)
      : target_(target, options.reading), options_(options) {
    if (options.all_steps && target.find_first_not_of("0123456789_") == std::string::npos)
      set_allocation(target);
    if (!options.on_alert.empty()) on_alert_.emplace("--on-alert", options.on_alert);
  }

  int run() {
    if (!options_.wait && target_.is_outside_array())
      return watch_jobs({false, target_.name(), options_.reading});
    for (Wakeup nap;;) {
      const Stopwatch reading{};
      std::optional<Status> status = target_.read(read_timeout);
      const double cost = reading.seconds();
      // One read may have missed a file, and the job may have written since SLURM was asked.
      if (is_over(status) && is_over(status = target_.read(read_timeout))) return finish(status);
      if (status) show(*status);
      has_seen_ = has_seen_ || status;
      // A large array has many files, and the file server is everyone's.
      const double pause = std::clamp(20 * cost, target_.outside() ? 1 : 0.3, 30.0);
      nap.sleep(pause);
      if (reading.seconds() > cost + pause + 3)
        last_suspended_at_ = clock_.seconds();  // suspended too
    }
  }

 private:
  /// With `is_the_last`, it gives the user's command some time to end.
  void show(Status status, bool is_the_last = false) {
    // The two kinds of Status are on different clocks.
    if (!screen_ || is_outside_ != is_seen_from_outside(status)) {
      is_outside_ = is_seen_from_outside(status);
      screen_.emplace(StderrInfo::from_environment(), config_.display,
                      Log(config_.log_interval, Log::Start::at_once));
    }
    if (status.cause.starts_with(pending_cause)) return tell({"the job is " + status.cause}, told_);
    screen_->show(status);
    if (!on_alert_) return;
    if (is_stale_) {
      status.alerts.push_back(
          {"stale",
           {},
           {},
           "the job no longer reports, and has not ended well; it was last heard " +
               duration_text(status.age) + " ago",
           -1});
    }
    try {
      on_alert_->show(status);
      if (is_the_last) on_alert_->wait(10);
    } catch (const std::runtime_error& error) {
      tell({error.what()}, told_);
    }
  }

  void set_allocation(const std::string& id) {
    const std::string own = read_launch(variable).allocation;
    if (options_.all_steps &&
        (own == id || own.starts_with(id + "_") || variable("SLURM_JOB_ID") == id)) {
      throw std::runtime_error(format_text(
          "watch --all-steps cannot run inside the allocation {}, which would wait for it", id));
    }
    if (std::exchange(allocation_, id) != id) next_query_ = 0;
  }

  /// The controller is the whole cluster's, so it is asked less often the longer we wait.
  const std::optional<SlurmJob>& slurm() {
    if (!allocation_.empty() && clock_.seconds() >= next_query_) {
      auto answer = ask_slurm(allocation_, copy_of_environment(), 10);
      if (answer) answered_at_ = clock_.seconds();
      if (answer || clock_.seconds() - answered_at_ > read_timeout) slurm_ = std::move(answer);
      next_query_ = clock_.seconds() + std::clamp((clock_.seconds() - heard_at_) / 10, 1.0, 30.0);
    }
    return slurm_;
  }

  /// For a job that has stopped writing.
  bool may_resume(const Status& status) {
    if (status.age <= freshness_timeout(status.period))
      return false;  // it has said that it is stale
    if (slurm() && !slurm_->is_alive()) return false;
    bool stopped = slurm_ && slurm_->is_suspended();
    if (!stopped && status.pid > 0 && status.host == host_name()) {
      const std::vector<ThreadInfo> threads = threads_of(status.pid);
      if (std::ranges::all_of(threads, &ThreadInfo::ended)) return false;
      stopped = std::ranges::any_of(threads, &ThreadInfo::stopped);
    }
    if (stopped) {
      tell({"the job is suspended; waiting for it to go on"}, told_);
      last_suspended_at_ = clock_.seconds();
    }
    return std::min(status.age - freshness_timeout(status.period),
                    clock_.seconds() - last_suspended_at_) < grace;
  }

  /// If the job is not over, the Status is made to say so.
  bool is_over(std::optional<Status>& status) {
    is_stale_ = false;
    if (status && !status->allocation.empty()) set_allocation(status->allocation);
    if (status && status->state == State::running) {
      heard_at_ = clock_.seconds();
      next_query_ = 0;
      return false;
    }
    if (status && status->state == State::stale && !target_.outside() && may_resume(*status)) {
      keep_running(*status);
      return false;
    }
    is_stale_ = status && status->state == State::stale;
    if (options_.all_steps && !target_.outside() && slurm()) {
      if (status && slurm_->is_alive()) status->state = State::idle;
      return !slurm_->is_alive();
    }
    if (!status) return has_seen_ || !options_.wait;
    return is_last(*status) ||
           (!status->unknown_state.empty() && status->age > freshness_timeout(status->period));
  }

  int finish(std::optional<Status>& status) {
    if (!status) target_.throw_not_found();
    if (!is_last(*status)) status->state = State::stale;
    show(*status, true);
    const std::string id = printable(allocation_);
    const auto job = target_.outside() ? std::nullopt : slurm();
    bool well = status->state == State::done && !has_diverged(*status);
    if (options_.all_steps && !job && target_.in_slurm().empty()) {
      tell({id.empty() ? "this is no SLURM job, so --all-steps has nothing to wait for"
                       : "squeue does not answer, so later steps cannot be waited for"},
           told_);
    } else if (options_.all_steps && job && !job->state.empty() && job->state != "COMPLETED") {
      tell({format_text("SLURM says that {} has ended as {}", id, job->state)}, told_);
      well = false;
    } else if (job && job->is_alive() && job->state != "COMPLETING") {
      tell({format_text("the allocation {} lives on, so more steps may follow; watch --all-steps "
                        "stays for them",
                        id)},
           told_);
    }
    return well ? 0 : 1;
  }

  Target target_;
  const WatchOptions options_;
  const Config config_ = configure({}, variable);
  std::optional<Screen> screen_;
  bool is_outside_ = false;
  const Stopwatch clock_{};
  Problems told_;
  std::optional<AlertCommand> on_alert_;
  bool is_stale_ = false;  // and not expected to resume
  bool has_seen_ = false;
  double heard_at_ = 0;
  double last_suspended_at_ = -grace;  // when there was last a reason for the job's silence

  std::string allocation_;
  std::optional<SlurmJob> slurm_;
  double answered_at_ = 0;
  double next_query_ = 0;
};

}  // namespace

int watch(const std::string& target, const WatchOptions& options) {
  return Watcher(target, options).run();
}

}  // namespace rankbar::cli
