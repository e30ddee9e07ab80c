#pragma once

#include <map>
#include <string>
#include <vector>

#include "output/bar_row.hpp"
#include "system/terminal.hpp"

namespace rankbar::detail {

/// Lays a Status out as the lines of a live display.
class Frame {
 public:
  explicit Frame(TerminalFeatures look) : look_(look) {}

  /// Never more lines or columns than `room` has. Alerts and the data's age come before further
  /// bars, and running bars before ended ones.
  std::vector<std::string> draw(const Status& status, WindowSize room);

 private:
  TerminalFeatures look_;
  EtaWriters etas_;
  std::map<BarId, BarRow> rows_;  // of the last frame
};

}  // namespace rankbar::detail
