#pragma once

#include <functional>

#include "alerts/alert_tracker.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

/// Who is waiting for a closed rank's exchange to end.
enum class Closing {
  in_background,  // nobody: the application goes on
  awaited,        // the application's thread, or its exit
  hurried         // the same, but it is to wait for no peer. This lasts.
};

/// How one rank's sheet gets to the others, and theirs to it. Times are seconds since joining.
class Exchange {
 public:
  using Viewer = std::function<void(const Snapshot& merged, const Coverage& coverage)>;

  enum class Stage {
    running,
    deferred,  // all ranks are through, but only their exits will tell how some have ended
    over
  };

  virtual ~Exchange() = default;

  /// Does what is due without waiting for a peer, and returns when more will be. One thread at a
  /// time. `pass_ended` says that this may be the last call for a long while.
  virtual double step(double now, bool pass_ended) = 0;
  /// Once the rank has closed, `step` is called until it is over. Same thread as `step`.
  virtual Stage stage() const = 0;
  /// Frees what `step` used; after a fault, without waiting for anything.
  virtual void end(bool after_fault) noexcept = 0;

  /// Same thread as `step`.
  virtual void set_closing(Closing /*closing*/) {}
  /// A pass has been opened or has ended. Any thread.
  virtual void pass_changed() noexcept {}
  /// The application has come to nccl::step. Any of its threads.
  virtual void application_step(void* /*stream*/) noexcept {}
  /// Work that needs no transport, and so goes on in polled mode. Only on rankbar's thread, or the
  /// one that has taken its place.
  virtual void tend(double /*now*/) {}

  /// Whether a round has ended since the last call. Only on rankbar's thread.
  virtual bool take_news() { return false; }
  /// Shows the best view of the job that there is. Any thread, with the desk's mutex held.
  virtual void look(double now, const Viewer& viewer) = 0;
};

}  // namespace rankbar::detail
