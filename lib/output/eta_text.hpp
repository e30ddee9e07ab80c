#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rankbar/status.hpp"

namespace rankbar::detail {

struct EtaText {
  std::string figure;  // "9m"; empty when there is no ETA
  std::string range;   // "8m-11m"; empty when it would add nothing
};

/// Puts one bar's ETA into words, Status after Status. The figure is rounded to what is known, and
/// on a steady job it only counts down: it rises once the estimate has clearly left it behind.
class EtaWriter {
 public:
  EtaText write(const BarStatus& bar);

 private:
  /// Rounded seconds.
  struct Shown {
    double figure = 0;
    double low = 0;
    double high = 0;
    bool ranged = false;
  };

  std::int64_t pass_ = 0;
  std::optional<Shown> shown_;
};

}  // namespace rankbar::detail
