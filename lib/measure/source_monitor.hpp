#pragma once

#include <cstdint>
#include <optional>

#include "record/sample.hpp"

namespace rankbar::detail {

/// Detects a pass whose count rises while its source barely advances, as in a solver whose time
/// step has collapsed.
class SourceMonitor {
 public:
  void observe(double time, const PassSample& pass);

  /// How long the source has been stuck, once that is certain.
  std::optional<double> stuck_for() const;

 private:
  struct Position {
    double time = 0;
    double items = 0;
    double covered = 0;
    std::uint64_t positions_given = 0;
  };

  Position first_;     // after the source's first advance, which may be a resume's jump
  Position advanced_;  // after its last significant advance
  Position counted_;   // after the last item
  int advances_ = 0;
  double most_items_ = 0;  // between two advances
};

}  // namespace rankbar::detail
