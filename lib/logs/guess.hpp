#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rankbar::cli {

/// Which lines of an unknown program seem to show its progress.
struct Guess {
  std::string pattern;  // as --match takes it
  bool is_time = false;
  std::optional<double> end = std::nullopt;  // unless the pattern has it
};

/// Finds the kind of line whose number rises most steadily. Nothing if none is convincing.
std::optional<Guess> guess_progress(std::string_view text);

/// "--match 'step (\d+)' --total 500", quoted for a shell. It is not yet printable.
std::string options_that_pin(const std::string& pattern, std::optional<double> end, bool is_time);

}  // namespace rankbar::cli
