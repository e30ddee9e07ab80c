#include "control/abort.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "alerts/finding.hpp"
#include "launch/launcher.hpp"
#include "os/format.hpp"
#include "record/bytes.hpp"
#include "record/pass_totals.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

/// Ranks that step and communicate together cannot go on without one of them. So if they do, a
/// silent rank has lost only the link.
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

Abort::Abort(double after, const Launch& launch, LinkEnds link, std::shared_ptr<const Clock> clock,
             std::shared_ptr<Console> console)
    : after_(after),
      rank_(launch.rank),
      ranks_(launch.ranks),
      time_to_tell_all_(std::min(60.0, 2 + launch.ranks / 2000.0)),
      link_(std::move(link)),
      clock_(std::move(clock)),
      console_(std::move(console)),
      srun_step_(launch.srun_step),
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

void Abort::announce(double now) {
  has_decided_ = true;
  exit_at_ = now;
  say_why();
}

/// Rank 1 can tell only rank 0, which passes it on if it is continued.
void Abort::send_exit_time(double unix_time) const {
  const std::string message = ByteWriter().put(unix_time).bytes;
  if (link_.client) link_.client->send(Topic::abort, 0, message, Delivery::confirmed);
  for (int rank = 1; link_.server && rank < ranks_; ++rank)
    link_.server->send(Topic::abort, rank, message, Delivery::confirmed);
}

Count Abort::ranks_unaware() const {
  if (link_.client) return link_.client->is_delivered(Topic::abort, 0) ? 0 : ranks_;
  Count unaware = 0;
  for (int rank = 1; rank < ranks_; ++rank)
    unaware += link_.server->is_delivered(Topic::abort, rank) ? 0 : 1;
  return unaware;
}

void Abort::tell_all(const Coverage& coverage) {
  // This is what MPI_Abort sends. Otherwise the launcher would report the ranks that it has killed,
  // or wait for one that is stopped.
  const std::string message = format_text("cmd=abort exitcode={}\n", abort_exit_code);
  if (hydra_) {
    Wakeup().sleep(0.5);  // the launcher has yet to pass on the last lines
    send(hydra_.descriptor(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  if (ranks_ == 1) return;
  exit_at_ = clock_->now() + time_to_tell_all_;
  send_exit_time(unix_time() + time_to_tell_all_);
  // srun waits for every task, and one that is stopped cannot exit.
  if (!coverage.silent.empty()) signal_step("CONT");
}

bool Abort::has_hung_long_enough(bool hangs) {
  const double now = clock_->running_time();
  hung_since_ = hangs ? std::optional(hung_since_.value_or(now)) : std::nullopt;
  return now - hung_since_.value_or(never) >= after_;
}

bool Abort::may_be_aborted(double now) {
  // A launcher continues a stopped rank 0 just before it kills it.
  const double suspended = clock_->suspended();
  if (suspended - std::exchange(suspended_, suspended) > after_ + network_delay && rank_ == 0)
    resumed_at_ = now;
  return exit_at_ || now < resumed_at_ + 3;
}

void Abort::exit_if_begun() const {
  if (exit_at_) _exit(abort_exit_code);
}

void Abort::check_alone(bool stands_still) {
  if (!has_hung_long_enough(stands_still)) return;
  if (rank_ <= 1) say_why();
  console_->worker().drain(1);
  _exit(abort_exit_code);
}

bool Abort::is_due(const Status& status, const JobView& view, bool may_decide) {
  return has_hung_long_enough(may_decide &&
                              (rank_ == 0 ? hangs(status, view) : !status.alerts.empty()));
}

std::optional<double> Abort::go_on(double now, const JobView& view) {
  const std::shared_ptr<Link> link = link_.link();
  for (const Link::Message& message :
       link ? link->receive(Topic::abort) : std::vector<Link::Message>{}) {
    if (exit_at_) continue;
    const auto time = ByteReader{message.bytes}.take<double>();
    exit_at_ = now + std::clamp(time - unix_time(), 0.0, time_to_tell_all_);
    if (rank_ == 0) send_exit_time(time);
  }
  if (!exit_at_) return std::nullopt;
  if (now < *exit_at_) return std::min(*exit_at_, now + 0.05);
  if (has_decided_ && ranks_unaware() > job_in(view.merged).counts.closed) signal_step("KILL");
  _exit(abort_exit_code);
}

}  // namespace rankbar::detail
