#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/presenter.hpp"
#include "runtime/request_server.hpp"
#include "system/child.hpp"

namespace rankbar::detail {

/// RANKBAR_ABORT_AFTER: ends the process, and with it the job, once the job has hung for that long.
/// Rank 0 decides, or rank 1 if rank 0 is silent, and tells the others. One thread at a time.
class Abort {
 public:
  /// On the application's thread, since it copies the environment.
  explicit Abort(const Setup& setup);

  /// Does not return once the time to exit has come. Otherwise says when to call it again.
  double check(double now, Presenter& presenter, RequestServer* requests);

  /// For a job that ends by itself after the abort was announced. Its last Status must stay true.
  void exit_if_begun() const;
  /// Once the ranks no longer hear each other, each goes by whether it stands still itself.
  void check_alone(double now, bool stands_still);
  /// Whether another rank may have written the job's last Status, which must then stay.
  bool may_be_aborted(double now);

 private:
  bool has_hung_long_enough(double now, bool hangs);
  void say_why();
  void begin(double now, Presenter& presenter, RequestServer* requests);
  void signal_step(const std::string& signal) const;

  const double after_;
  const int rank_;
  /// All ranks exit at once, since a launcher that sees one go may kill the rest and report that.
  const double time_to_tell_all_;
  const std::shared_ptr<Console> console_;
  const std::string srun_step_;
  const File hydra_;  // the socket to MPICH's launcher, if that has started this process
  const Strings environment_ = copy_of_environment();
  double checked_at_ = 0;
  double hung_for_ = 0;
  double resumed_at_ = -never;  // after the process was stopped for longer than `after_`
  bool has_decided_ = false;    // on this rank
  std::optional<double> exit_at_;
};

}  // namespace rankbar::detail
