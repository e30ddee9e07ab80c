#pragma once

#include <string>
#include <vector>

#include "os/clock.hpp"
#include "output/terminal.hpp"

namespace rankbar::detail {

/// Holds the bottom rows of a terminal. A scroll region keeps everyone else's output above them, so
/// it needs no help from the ranks that print, and their cursor never moves.
class Footer {
 public:
  explicit Footer(Terminal terminal) : terminal_(std::move(terminal)) {}

  /// The room for a frame, or none while the job is in the background or another Job has the
  /// terminal.
  std::optional<WindowSize> room();
  /// The lines must fit the last `room`.
  void draw(const std::vector<std::string>& lines);
  /// While other processes print, watches for a resize until about when the next frame is due, and
  /// returns whether there was one. A resize ends the scroll region, after which their lines would
  /// run over the frame.
  bool wait_for_resize(double time_between_frames);
  /// Erases the footer, resets the scroll region and unlocks the terminal.
  void release();

 private:
  WindowSize size() const;

  Terminal terminal_;
  const Stopwatch clock_{};
  double others_wrote_at_ = -1e9;
  File guard_;
  WindowSize window_;
  WindowSize drawn_in_;
  int height_ = 0;
};

}  // namespace rankbar::detail
