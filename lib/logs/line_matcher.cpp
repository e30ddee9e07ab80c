#include "logs/line_matcher.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace rankbar::cli {
namespace {

constexpr int remembered_bits = 10;

/// Whether a digit stands in it for itself, and not in 0-9 or in a count such as {2,3}.
bool names_a_digit(std::string expression) {
  static const RE2 harmless(
      R"(((?:^|[^\\])(?:\\\\)*)(?:\[\^?(?:\\.|[^\]\\0-9])*0-9|\{\d+(?:,\d*)?\}))");
  while (expression.find("\\Q") == std::string::npos &&
         expression.find("\\x") == std::string::npos &&
         RE2::Replace(&expression, harmless, "\\1")) {
  }
  return expression.find_first_of("0123456789") != std::string::npos;
}

/// Eight bytes, with each digit made '0'.
std::uint64_t with_zero_digits(std::uint64_t bytes) {
  constexpr std::uint64_t each = 0x0101010101010101;
  const std::uint64_t values = bytes ^ (each * '0');  // below 10 in a digit's byte
  const std::uint64_t is_digit = ~(((values & each * 0x7F) + each * 0x76) | values) & each * 0x80;
  return bytes & ~((is_digit >> 7) * 0x0F);
}

/// A hash, taken eight bytes at a time.
std::uint64_t shape_of(std::string_view line, bool treats_digits_alike) {
  std::uint64_t hash = line.size();
  const auto mix = [&](std::uint64_t bytes) {
    hash = (hash ^ (treats_digits_alike ? with_zero_digits(bytes) : bytes)) * 0x9E3779B97F4A7C15;
    hash ^= hash >> 32;
  };
  std::uint64_t bytes = 0;
  if (line.size() < sizeof bytes) {
    std::memcpy(&bytes, line.data(), line.size());
  } else {
    for (std::size_t at = 0; at + sizeof bytes < line.size(); at += sizeof bytes) {
      std::memcpy(&bytes, &line[at], sizeof bytes);
      mix(bytes);
    }
    std::memcpy(&bytes, &line[line.size() - sizeof bytes], sizeof bytes);
  }
  mix(bytes);
  return hash;
}

bool is_number(std::string_view word) {
  double ignored = 0;
  return std::from_chars(word.data(), word.data() + word.size(), ignored).ptr ==
         word.data() + word.size();
}

}  // namespace

LineMatcher::LineMatcher(const ProgressRules& rules)
    : patterns_(rules.lines),
      column_(rules.column),
      treats_digits_alike_(column_.find_first_of("0123456789") == std::string::npos &&
                           std::ranges::none_of(patterns_, [](const Pattern& one) {
                             return names_a_digit(one.regex().pattern());
                           })) {}

const LineMatcher::Result& LineMatcher::match(std::string_view line) {
  if (remembered_.empty()) remembered_.resize(1 << remembered_bits);  // most ranks print nothing
  const std::uint64_t shape = shape_of(line, treats_digits_alike_);
  Remembered& known = remembered_[shape >> (64 - remembered_bits)];
  if (known.shape == shape && known.size == line.size()) return known.result;
  known.shape = shape;
  known.size = line.size();
  known.result.has_escape_codes = line.find('\x1b') != std::string_view::npos;
  if (known.result.has_escape_codes) return known.result;
  match_patterns(line, known.result);
  if (!column_.empty()) match_table(line, known.result);
  return known.result;
}

void LineMatcher::match_patterns(std::string_view line, Result& result) const {
  result.matches.clear();
  for (const Pattern& pattern : patterns_) {
    const auto groups = pattern.search(line);
    if (!groups) continue;
    const auto span_of = [&](std::string_view name) -> std::optional<Span> {
      const auto found = groups->find(name);
      if (found == groups->end()) return std::nullopt;
      return Span{static_cast<std::size_t>(found->second.data() - line.data()),
                  found->second.size()};
    };
    Match match{.counts_line = pattern.regex().NumberOfCapturingGroups() == 0,
                .end = span_of("end"),
                .ends_run = groups->contains("run_end"),
                .says_stopped = groups->contains("stopped")};
    for (const char* name : {"step", "time", ""}) {
      if (!match.position) match.position = span_of(name);
    }
    result.matches.push_back(match);
  }
}

void LineMatcher::match_table(std::string_view line, Result& result) const {
  constexpr std::size_t most_columns = 256;
  const auto is_blank = [](char one) { return one == ' ' || one == '\t'; };
  const bool may_be_header = line.find(column_) != std::string_view::npos;
  result.words.clear();
  result.column.reset();
  bool fits = true;
  for (const char* end = line.begin(); fits;) {
    const char* start = std::find_if_not(end, line.end(), is_blank);
    if (start == line.end()) break;
    end = std::find_if(start, line.end(), is_blank);
    const std::string_view word(start, end);
    if (word == column_ && !result.column) result.column = result.words.size();
    result.words.push_back({static_cast<std::size_t>(start - line.begin()), word.size()});
    fits = is_number(word) != may_be_header && result.words.size() <= most_columns;
  }
  if (fits && may_be_header == result.column.has_value()) return;
  result.words.clear();
  result.column.reset();
}

}  // namespace rankbar::cli
