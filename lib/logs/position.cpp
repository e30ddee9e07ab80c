#include "logs/position.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

namespace rankbar::cli {
namespace {

std::optional<double> plain_number_in(std::string_view text) {
  double value = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole_text = error == std::errc{} && end == text.data() + text.size();
  return is_whole_text && value >= 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::optional<double> decorated_number_in(std::string_view text, Measure measure) {
  // A unit such as k or ms is refused: it changes as the number grows.
  static const RE2 form(R"(\s*\+?([1-9]\d{0,2}(?:,\d{3})+|\d+(?:[_']\d+)*|)(\.\d*|))"
                        R"((?:[eEdDqQ]([+-]?\d+)|([+-]\d{3})|))"
                        R"(\s*(?:s|secs?|seconds?|[fpn]s|it|steps?|days?|%)?[,;:.)\]]*\s*)");
  std::string whole;
  std::string fraction;
  std::string exponent;
  std::string bare_exponent;  // Fortran leaves the letter out where the exponent needs its place
  if (!RE2::FullMatch({text.data(), text.size()}, form, &whole, &fraction, &exponent,
                      &bare_exponent))
    return std::nullopt;
  const bool may_be_decimal_comma =
      measure == Measure::time && fraction.empty() && std::ranges::count(whole, ',') == 1;
  if (may_be_decimal_comma || (!bare_exponent.empty() && fraction.empty())) return std::nullopt;
  std::erase_if(whole, [](char one) { return one < '0' || one > '9'; });
  exponent += bare_exponent;
  return plain_number_in(whole + fraction + (exponent.empty() ? "" : "e" + exponent));
}

}  // namespace

std::optional<double> position_in(std::string_view text, Measure measure) {
  std::uint64_t whole = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (error == std::errc{} && end == text.data() + text.size()) return static_cast<double>(whole);
  const std::optional<double> plain = plain_number_in(text);
  return plain ? plain : decorated_number_in(text, measure);
}

std::optional<double> value_in_text(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc{} && end == text.data() + text.size()) return value;
  const bool is_negative = text.starts_with('-');
  const auto size = decorated_number_in(text.substr(is_negative ? 1 : 0), Measure::time);
  return size && is_negative ? -*size : size;
}

std::string_view problem_of_position(std::string_view text) {
  static const RE2 inner_comma(R"(\d,\d)");
  return RE2::PartialMatch({text.data(), text.size()}, inner_comma)
             ? "is ambiguous, since its comma may be a decimal mark or may separate thousands"
             : "is not a number of 0 or more";
}

}  // namespace rankbar::cli
