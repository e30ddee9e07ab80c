#pragma once

#include <map>
#include <string>
#include <vector>

#include "output/bar_row.hpp"
#include "output/terminal.hpp"

namespace rankbar::detail {

/// Lays a Status out as the lines of a live display.
class Frame {
 public:
  explicit Frame(TerminalFeatures features) : features_(features) {}

  /// Never more lines or columns than `room` has. When space is short, alerts and the data's age
  /// take priority over further bars, and running bars over ended ones.
  std::vector<std::string> draw(const Status& status, WindowSize room);

 private:
  TerminalFeatures features_;
  EtaWriters etas_;
  std::map<BarId, BarRow> rows_;  // of the last frame
};

}  // namespace rankbar::detail
