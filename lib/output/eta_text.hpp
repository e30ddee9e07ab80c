#pragma once

#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

struct EtaText {
  std::string figure;  // "9m"; empty when there is no ETA
  std::string range;   // "8m-11m"; empty when it would add nothing
};

/// Puts one bar's ETA into words, Status after Status.
class EtaWriter {
 public:
  EtaText write(const BarStatus& bar);
};

}  // namespace rankbar::detail
