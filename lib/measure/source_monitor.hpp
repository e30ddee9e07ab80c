#pragma once

#include <cstdint>
#include <optional>

#include "record/sample.hpp"

namespace rankbar::detail {

/// Notices a pass that counts on while its source all but stands still, as a solver does whose time
/// step has collapsed.
class SourceMonitor {
 public:
  void observe(double time, const PassSample& pass);

  /// For how long that has been so, once it is beyond doubt.
  std::optional<double> stuck_for() const;

 private:
  struct Position {
    double time = 0;
    double items = 0;
    double covered = 0;
    std::uint64_t positions_given = 0;
  };

  Position first_;     // after the first advance of the source, which may be a resume's
  Position advanced_;  // after the last that was worth the name
  Position counted_;   // after the last item
  int advances_ = 0;
  double most_items_ = 0;  // between two advances
};

}  // namespace rankbar::detail
