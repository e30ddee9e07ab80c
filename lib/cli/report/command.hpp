#pragma once

#include <optional>
#include <string>

namespace rankbar::cli {

struct ReportOptions {
  bool as_json = false;
  std::optional<std::string> html;
};

/// `rankbar report`. Throws std::runtime_error.
void report(const std::string& target, const ReportOptions& options);

}  // namespace rankbar::cli
