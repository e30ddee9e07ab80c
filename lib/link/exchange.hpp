#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "os/clock.hpp"
#include "record/job_view.hpp"

namespace rankbar::detail {

/// Shows a warning, but only the first on each topic. Any thread may call it.
using Warn = std::function<void(std::string_view topic, const std::string& text)>;

/// Carries one rank's snapshot to the others, and theirs to it. Times are seconds since joining.
class Exchange {
 public:
  struct Input {
    double now = 0;
    bool pass_changed = false;  // a pass has opened or ended since the last step
    bool is_awaited = false;    // the rank has closed, and the program waits for `Stage::over`
    bool waits_for_peers = true;
  };

  enum class Stage {
    running,
    deferred,  // all ranks have stopped counting, but only their exits will tell how some ended
    over
  };

  struct Result {
    double next = 0;  // when the next step is due
    Stage stage = Stage::running;
    bool has_new_view = false;  // a round has ended
  };

  virtual ~Exchange() = default;

  /// Does what is due, and never waits for a peer. One thread calls it at a time.
  virtual Result step(const Input& input) = 0;
  /// Frees what `step` used. After a fault it waits for nothing.
  virtual void end(bool after_fault) noexcept = 0;

  // These run on rankbar's thread. In polled mode the program's thread may be in `step`.

  /// Sends and takes the updates that do not travel in rounds. Returns when it is next due.
  virtual double use_link(double /*now*/) { return never; }

  /// The caller holds the mutex of the LocalState.
  virtual JobView view(double now) = 0;

  struct LastUpdate {
    const Snapshot& snapshot;
    double time = 0;
  };
  /// What rank 0 holds of one rank by itself, if anything. The caller holds the same mutex.
  virtual std::optional<LastUpdate> last_update_of(int /*rank*/) const { return std::nullopt; }
};

}  // namespace rankbar::detail
