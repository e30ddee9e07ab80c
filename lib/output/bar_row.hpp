#pragma once

#include <string>

#include "output/eta_text.hpp"
#include "output/line.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Draws one bar's line, frame after frame.
class BarRow {
 public:
  /// Titles are padded to `title_columns`, so that bars line up. What does not fit is dropped in
  /// this order: ranks that are done, the ETA's range, one rank's count, the bar, most of the name,
  /// the rate, the unit, the name. The count, the ETA and the ranks they cover are kept longest.
  std::string draw(const BarStatus& bar, const EtaText& eta, const Status& status, int columns,
                   int title_columns, TerminalFeatures features);

 private:
  int columns_ = 0;
  int bar_columns_ = 0;  // only ever shrinks, so that the numbers do not jump about
};

}  // namespace rankbar::detail
