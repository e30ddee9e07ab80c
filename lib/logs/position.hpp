#pragma once

#include <optional>
#include <string_view>

namespace rankbar::cli {

/// What a number stands for. A time may have a decimal comma, where a count of steps has none.
enum class Measure { steps, time };

/// A finite number of 0 or more, as programs print it and people type it: also 10,000 and 1_000,
/// Fortran's 1.0D+03 and 0.1-100, and with a unit or a punctuation mark after it.
std::optional<double> position_in(std::string_view text, Measure measure = Measure::steps);

/// As `position_in` for a time, but it may be negative, infinite or NaN.
std::optional<double> value_in_text(std::string_view text);

/// What is wrong with a text for which `position_in` gives nothing, in words that follow it.
std::string_view problem_of_position(std::string_view text);

}  // namespace rankbar::cli
