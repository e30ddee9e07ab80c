#include "runtime/abort.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "record/pass_totals.hpp"
#include "status/claims.hpp"
#include "system/format.hpp"
#include "system/launcher.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

/// Ranks that step and communicate together cannot go on without one of them. So if they do, a
/// silent rank has lost only rankbar's channel.
bool goes_on_together(const Status& status, const Coverage& coverage) {
  if (!coverage.heard || coverage.heard->waits.counts.ranks == 0) return false;
  const double step = 1 + 3 * *coverage.heard->live.usual_gap;
  const auto advances = [&](const BarStatus& bar) {
    return bar.work == Work::lockstep && bar.state == State::running && bar.quiet &&
           *bar.quiet < step;
  };
  return *coverage.heard->waits.live.quiet < step && std::ranges::any_of(status.bars, advances);
}

File socket_to_hydra() {
  const auto descriptor = number_in(variable, "PMI_FD");
  if (!descriptor || !hydra_address()) return {};
  return File(fcntl(static_cast<int>(*descriptor), F_DUPFD_CLOEXEC, 3));
}

bool hangs(const Status& status, const JobView& view) {
  if (stall_of(status) != nullptr) return !goes_on_together(status, view.coverage);
  // This alert takes the place of `stalled` where it explains the standstill.
  return status.state == State::running && standstill_in(job_in(view.merged)) > 0 &&
         std::ranges::count(status.alerts, name_of(AlertKind::ran_out), &Alert::kind) > 0;
}

}  // namespace

Abort::Abort(const Setup& setup)
    : after_(setup.config.abort_after.value_or(never)),
      rank_(setup.launch.rank),
      time_to_tell_all_(std::min(60.0, 1 + 2 * request_period(setup.launch.ranks))),
      console_(setup.console),
      srun_step_(setup.launch.srun_step),
      hydra_(socket_to_hydra()) {}

void Abort::signal_step(const std::string& signal) const {
  if (!srun_step_.empty())
    output_of({"scancel", "--signal=" + signal, srun_step_}, environment_, 2);
}

void Abort::say_why() {
  console_->stderr_info().line_writer->stop_waiting();
  console_->warn("abort", format_text("ending the job with exit code {}, since it has hung for "
                                      "longer than RANKBAR_ABORT_AFTER allows ({})",
                                      abort_exit_code, duration_text(after_)));
}

void Abort::begin(double now, Presenter& presenter, RequestServer* requests) {
  has_decided_ = true;
  exit_at_ = now;
  say_why();
  presenter.present_abort();
  presenter.outputs().drain(1);
  // This is what MPI_Abort sends. Otherwise the launcher would report the ranks that it has killed,
  // or wait for one that is stopped.
  const std::string message = format_text("cmd=abort exitcode={}\n", abort_exit_code);
  if (hydra_) {
    Wakeup().sleep(0.5);  // the launcher has yet to pass on the last lines
    send(hydra_.descriptor(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  if (requests == nullptr) return;
  const double later = presenter.now();
  exit_at_ = later + time_to_tell_all_;
  const Coverage coverage = presenter.published()->view.coverage;
  requests->abort_at(later, unix_time() + time_to_tell_all_);
  requests->serve(later, coverage);
  // srun waits for every task, and one that is stopped cannot exit.
  if (!coverage.silent.empty()) signal_step("CONT");
}

bool Abort::has_hung_long_enough(double now, bool hangs) {
  // Time in which the job was suspended does not count.
  const double passed = std::min(1.0, now - std::exchange(checked_at_, now));
  hung_for_ = hangs ? hung_for_ + passed : 0;
  return hung_for_ >= after_;
}

bool Abort::may_be_aborted(double now) {
  // A launcher continues a stopped rank 0 just before it kills it.
  if (rank_ == 0 && !exit_at_ && now - checked_at_ > after_ + network_delay) resumed_at_ = now;
  return exit_at_ || now < resumed_at_ + 3;
}

void Abort::exit_if_begun() const {
  if (exit_at_) _exit(abort_exit_code);
}

void Abort::check_alone(double now, bool stands_still) {
  if (!has_hung_long_enough(now, stands_still)) return;
  if (rank_ <= 1) say_why();
  console_->worker().drain(1);
  _exit(abort_exit_code);
}

double Abort::check(double now, Presenter& presenter, RequestServer* requests) {
  const auto latest = presenter.published();
  const auto told = requests != nullptr ? requests->abort_time() : std::nullopt;
  if (told && !exit_at_) exit_at_ = now + std::clamp(*told - unix_time(), 0.0, time_to_tell_all_);
  if (exit_at_ && now >= *exit_at_) {
    const Count closed = job_in(latest->view.merged).counts.closed;
    if (has_decided_ && (requests == nullptr || requests->unaware_of_abort() > closed))
      signal_step("KILL");
    _exit(abort_exit_code);
  }
  if (exit_at_) return std::min(*exit_at_, now + 0.05);

  const bool is_hung =
      rank_ == 0 ? presenter.has_outputs_of_its_own() && hangs(latest->status, latest->view)
                 : latest->view.coverage.silent == std::vector{0};
  if (!has_hung_long_enough(now, is_hung)) return never;
  if (rank_ != 0) presenter.speak_for_rank_0();
  // Rank 1's alert appears once it has its stacks.
  if (!latest->status.alerts.empty() && !presenter.force_stacks()) begin(now, presenter, requests);
  return now + 0.05;
}

}  // namespace rankbar::detail
