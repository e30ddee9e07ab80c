#pragma once

#include <sys/signalfd.h>

#include <deque>
#include <map>
#include <vector>

#include "cli/run/helper_process.hpp"
#include "cli/run/parent_state.hpp"
#include "os/clock.hpp"

namespace rankbar::cli {

/// Gives the program each signal as often as it would get it without a parent.
///
/// A launcher may signal the whole group, or every process of the job, or only the parent, and the
/// receiver cannot tell which. So an idle sibling of the program, the listener, reports the signals
/// that it gets. Those have reached the program too, and only the others are passed on.
class SignalForwarder {
 public:
  /// Throws std::system_error.
  void start(pid_t program, const ParentState& state);
  std::vector<int> descriptors() const { return {signals_.descriptor(), socket_.descriptor()}; }

  /// Waits up to `seconds`, until a signal comes or `also` can be read. Returns the signals that
  /// have come from outside the rank.
  std::vector<int> step(double seconds, int also = -1);
  /// Whether every signal so far has reached the program.
  bool is_idle() const { return waiting_.empty(); }
  /// Whether this process would be continued with the program, if it stopped now.
  bool has_listener() { return listener_.is_alive(); }
  /// The program has ended, and its id may soon be another's. Returns as `step` does.
  std::vector<int> finish() noexcept;

 private:
  struct Arrival {
    signalfd_siginfo info;
    double time;
    bool is_reported = false;  // a SIGCONT that is passed on only if the program is still stopped
    bool is_for_our_parent = false;  // the program or a child of it has sent it to its parent
    int signal() const { return static_cast<int>(info.ssi_signo); }
  };

  bool read_reports();
  std::vector<int> read_signals();
  void drop_reported();
  void forward(const Arrival& arrival) const;

  pid_t program_ = 0;
  bool has_program_ended_ = false;
  detail::File signals_;
  HelperProcess listener_;
  detail::File socket_;
  const detail::Stopwatch clock_{};
  std::deque<Arrival> waiting_;          // for the listener to report them
  std::multimap<int, double> reported_;  // and not yet seen here, each with its time
  std::optional<double> asked_at_;       // whether the listener has any more to report
};

}  // namespace rankbar::cli
