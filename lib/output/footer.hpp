#pragma once

#include <string>
#include <vector>

#include "system/terminal.hpp"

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
  /// Gives the whole window back.
  void release();

 private:
  Terminal terminal_;
  File guard_;
  WindowSize window_;
  WindowSize drawn_in_;
  int height_ = 0;
};

}  // namespace rankbar::detail
