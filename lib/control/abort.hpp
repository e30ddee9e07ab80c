#pragma once

#include <optional>
#include <string>

#include "launch/launch.hpp"
#include "link/link_ends.hpp"
#include "os/child.hpp"
#include "output/console.hpp"

namespace rankbar::detail {

/// RANKBAR_ABORT_AFTER: ends the process, and with it the job, once the job has hung for that long.
/// Rank 0 decides, or rank 1 if rank 0 is silent, and tells the others. One thread at a time.
class Abort {
 public:
  /// On the application's thread, since it copies the environment.
  Abort(double after, const Launch& launch, LinkEnds link, std::shared_ptr<const Clock> clock,
        std::shared_ptr<Console> console);

  /// Whether this rank is to begin the abort. `may_decide` is false for a rank 0 whose program
  /// decides for itself.
  bool is_due(const Status& status, const JobView& view, bool may_decide);
  // The caller writes the last Status between these two.
  void announce(double now);
  void tell_all(const Coverage& coverage);

  /// Nothing unless an abort has begun, here or on another rank. Then it says when to call it
  /// again, and does not return once the time to exit has come.
  std::optional<double> go_on(double now, const JobView& view);
  /// For a job that ends by itself after the abort was announced. Its last Status must stay true.
  void exit_if_begun() const;

  /// Once the ranks no longer hear each other, each goes by whether it stands still itself.
  void check_alone(bool stands_still);

  /// Whether another rank may have written the job's last Status, which must then stay.
  bool may_be_aborted(double now);

 private:
  bool has_hung_long_enough(bool hangs);
  void say_why();
  void send_exit_time(double unix_time) const;
  Count ranks_unaware() const;
  void signal_step(const std::string& signal) const;

  const double after_;
  const int rank_;
  const int ranks_;
  /// All ranks exit at once, since a launcher that sees one go may kill the rest and report that.
  const double time_to_tell_all_;
  const LinkEnds link_;
  const std::shared_ptr<const Clock> clock_;
  const std::shared_ptr<Console> console_;
  const std::string srun_step_;
  const File hydra_;  // the socket to MPICH's launcher, if that has started this process
  const Strings environment_ = copy_of_environment();
  std::optional<double> hung_since_;  // as Clock::running_time
  double suspended_ = 0;
  double resumed_at_ = -never;  // after the process was stopped for longer than `after_`
  bool has_decided_ = false;    // on this rank
  std::optional<double> exit_at_;
};

}  // namespace rankbar::detail
