#pragma once

#include <filesystem>
#include <vector>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// The history that every published run keeps for its report. However long the job runs and however
/// many bars and alerts it has, the file stays below `most_bytes`.
class KeptHistory {
 public:
  static constexpr std::size_t most_bytes = 4'500'000;

  /// Adds a line if one is due. Throws std::runtime_error.
  void add(const std::filesystem::path& path, const Status& status);

 private:
  double next_ = 0;
  std::vector<Alert> alerts_;
  std::size_t bytes_ = 0;
};

}  // namespace rankbar::detail
