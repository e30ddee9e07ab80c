#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "rankbar/status.hpp"

namespace rankbar::detail {

struct EtaText {
  std::string figure;  // "9m"; empty when there is no ETA
  std::string range;   // "8m-11m"; empty when it would add nothing
};

/// Formats one bar's ETA for each successive Status. The figure is rounded to its uncertainty. On a
/// steady job it only counts down: it rises only when the estimate is clearly above it.
class EtaWriter {
 public:
  /// The figure is never below that of `inner`, which has just formatted a bar that ends no later.
  EtaText write(const BarStatus& bar, const EtaWriter* inner = nullptr);
  /// The same for the ETA of the whole job.
  EtaText write_job(const Status& status, const EtaWriter* inner = nullptr);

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

/// Identifies a bar from one Status to the next: its name, and how many earlier bars have that
/// name. Runs that are shown side by side may share a name.
using BarId = std::pair<std::string, int>;
std::vector<BarId> ids_of(const std::vector<BarStatus>& bars);

/// Writes the ETAs of all bars, so that rounding never shows a bar as ending before one inside it.
class EtaWriters {
 public:
  /// In the order of `bars`.
  std::vector<EtaText> write(const std::vector<BarStatus>& bars);
  /// After `write`, for the same Status.
  EtaText write_job(const Status& status) { return job_.write_job(status, &last_to_end_); }

 private:
  EtaWriter job_;
  EtaWriter last_to_end_;
  std::map<BarId, EtaWriter> writers_;
};

}  // namespace rankbar::detail
