#pragma once

#include <optional>
#include <string>

#include "logs/log_file.hpp"

namespace rankbar::cli {

struct ReportOptions {
  ReadingOptions reading;
  bool as_json = false;
  std::optional<std::string> html;
};

/// `rankbar report`. Throws std::runtime_error.
void report(const std::string& target, const ReportOptions& options);

}  // namespace rankbar::cli
