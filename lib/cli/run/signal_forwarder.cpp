#include "cli/run/signal_forwarder.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "cli/run/signal_listener.hpp"
#include "os/local_socket.hpp"
#include "os/processes.hpp"
#include "preload/page.h"

namespace rankbar::cli {
namespace {

/// SLURM signals a job's processes one after another, so the parent's signal may come first.
constexpr double longest_wait_for_a_report = 0.1;
/// An older one was not about a signal that the parent gets as well.
constexpr double longest_memory_of_a_report = 1;
constexpr double longest_wait_for_an_answer = 5;

/// As Linux does with pending signals: a stop and SIGCONT each discard the other.
bool cancels(int later, int earlier) {
  return later == SIGCONT ? is_stop_signal(earlier) : is_stop_signal(later) && earlier == SIGCONT;
}

}  // namespace

void SignalForwarder::start(pid_t program, const ParentState& state) {
  program_ = program;
  signals_ = open_signals();
  detail::SocketPair pair;
  listener_.start("signal-listener",
                  [&] { return listen_for_signals(pair.other.descriptor(), program, state); });
  socket_ = std::move(pair.one);
}

std::vector<int> SignalForwarder::finish() noexcept {
  has_program_ended_ = true;
  std::vector<int> from_outside = step(0);
  std::erase_if(waiting_, [](const Arrival& one) { return !one.is_for_our_parent; });
  for (const detail::Stopwatch waited{}; !is_idle() && waited.seconds() < 1;)
    std::ranges::copy(step(0.01), std::back_inserter(from_outside));
  program_ = 0;
  waiting_.clear();
  listener_.end();
  socket_ = {};
  return from_outside;
}

/// Returns whether the listener has answered.
bool SignalForwarder::read_reports() {
  bool has_answered = false;
  for (char signal = 0; socket_;) {
    const ssize_t got = recv(socket_.descriptor(), &signal, 1, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN) break;
    if (got <= 0) socket_ = {};
    // The parent stands for the program, so it leaves the group as well, unless it leads it.
    if (got > 0 && signal == left_the_group) setpgid(0, 0);
    if (got > 0 && signal != 0 && signal != left_the_group)
      reported_.emplace(signal, clock_.seconds());
    has_answered = has_answered || (got > 0 && signal == 0);
  }
  return has_answered;
}

std::vector<int> SignalForwarder::read_signals() {
  std::vector<int> from_outside;
  for (Arrival next{{}, clock_.seconds()};
       read(signals_.descriptor(), &next.info, sizeof next.info) > 0;) {
    const auto sender = static_cast<pid_t>(next.info.ssi_pid);
    const int signal = next.signal();
    const auto is_cancelled = [&](int earlier) { return cancels(signal, earlier); };
    std::erase_if(waiting_, [&](const Arrival& one) {
      return is_cancelled(one.signal()) || (signal == SIGCONT && one.is_reported);
    });
    std::erase_if(reported_, [&](const auto& one) { return is_cancelled(one.first); });
    const bool is_about_a_child = signal == SIGCHLD && next.info.ssi_code > 0;
    if (is_about_a_child || sender == getpid() || (sender != 0 && sender == listener_.pid()))
      continue;
    // A child that has already ended can be recognised only by the preloaded library's mark.
    next.is_for_our_parent = program_ > 0 && (next.info.ssi_code == RANKBAR_FROM_THE_PROGRAM ||
                                              detail::descends_from(sender, program_));
    if (program_ > 0) waiting_.push_back(next);
    if (!next.is_for_our_parent) from_outside.push_back(signal);
  }
  return from_outside;
}

void SignalForwarder::drop_reported() {
  std::erase_if(reported_, [&](const auto& report) {
    const auto is_same = [&](const Arrival& one) {
      return one.signal() == report.first && !one.is_reported;
    };
    const auto first = std::ranges::find_if(waiting_, is_same);
    if (first == waiting_.end())
      return clock_.seconds() - report.second > longest_memory_of_a_report;
    // The report may be of an earlier SIGCONT, which a stop has discarded here.
    if (report.first == SIGCONT) return first->is_reported = true;
    // Two in quick succession may have become one in the listener. Real-time signals never do.
    const double time = first->time;
    waiting_.erase(first);
    std::erase_if(waiting_, [&](const Arrival& one) {
      return is_same(one) && report.first < SIGRTMIN && one.time - time < 0.005;
    });
    return true;
  });
}

void SignalForwarder::forward(const Arrival& arrival) const {
  const signalfd_siginfo& info = arrival.info;
  const pid_t to = arrival.is_for_our_parent ? getppid() : program_;
  const auto signal = static_cast<int>(info.ssi_signo);
  if (to <= 0 || (to == program_ && has_program_ended_)) return;
  if (arrival.is_reported && !is_stopped(program_)) return;
  if (info.ssi_code == SI_QUEUE) {
    sigqueue(to, signal, std::bit_cast<sigval>(info.ssi_ptr));
  } else {
    kill(to, signal);
  }
}

std::vector<int> SignalForwarder::step(double seconds, int also) {
  std::array<pollfd, 3> events{
      {{signals_.descriptor(), POLLIN, 0}, {socket_.descriptor(), POLLIN, 0}, {also, POLLIN, 0}}};
  poll(events.data(), events.size(),
       static_cast<int>(1000 * (is_idle() ? seconds : std::min(seconds, 0.01))));
  const bool has_answered = read_reports();
  std::vector<int> from_outside = read_signals();
  drop_reported();

  // The listener may have had no turn on a core. Only its answer proves that it has no report.
  const double now = clock_.seconds();
  if (!asked_at_ && !is_idle() && now - waiting_.front().time >= longest_wait_for_a_report) {
    asked_at_ = now;
    send(socket_.descriptor(), "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  } else if (asked_at_ &&
             (has_answered || !socket_ || now - *asked_at_ > longest_wait_for_an_answer)) {
    for (; !is_idle() && *asked_at_ - waiting_.front().time >= longest_wait_for_a_report;
         waiting_.pop_front())
      forward(waiting_.front());
    asked_at_.reset();
  } else if (asked_at_ && now - *asked_at_ > longest_wait_for_a_report) {
    listener_.signal(SIGCONT);  // the group was stopped, and only the parent continued
  }
  return from_outside;
}

}  // namespace rankbar::cli
