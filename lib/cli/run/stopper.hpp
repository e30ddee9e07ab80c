#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "cli/run/program_progress.hpp"
#include "count/stop_flags.hpp"
#include "outside/own_stop.hpp"

namespace rankbar::cli {

/// Uses a known program's own way to save and end, once rank 0 has been told to stop the job or, if
/// the user has asked for that, the time limit is near.
class Stopper {
 public:
  explicit Stopper(bool stops_in_time) : stops_in_time_(stops_in_time) {}

  /// Returns a sentence if the program cannot be asked.
  std::optional<std::string> update(const ProgramProgress& progress, detail::StopFlags& flags,
                                    pid_t program, int rank, double now);
  bool has_asked() const { return has_asked_; }
  /// For when the program has ended, so that the next one does not stop.
  void undo() { file_.reset(); }

 private:
  const bool stops_in_time_;
  bool has_tried_ = false;
  bool has_asked_ = false;
  std::optional<StopFile> file_;
  std::int64_t count_ = 0;
  std::optional<double> counted_at_;
};

}  // namespace rankbar::cli
