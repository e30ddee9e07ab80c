#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "logs/program_file.hpp"

namespace rankbar::cli {

/// Finds the parts of a line that the rules ask for.
///
/// A chatty program prints the same few lines again and again, with other digits. Most patterns
/// treat all digits alike, so their result is remembered for the line's shape: its text with every
/// digit made zero. That is several times as fast as matching.
class LineMatcher {
 public:
  struct Span {
    std::size_t start = 0;
    std::size_t size = 0;
    std::string_view in(std::string_view line) const { return line.substr(start, size); }
  };

  /// Of one pattern.
  struct Match {
    bool counts_line = false;  // the pattern has no group
    std::optional<Span> position = std::nullopt;
    std::optional<Span> end = std::nullopt;
    bool ends_run = false;
    bool says_stopped = false;
  };

  struct Result {
    bool has_escape_codes = false;  // then nothing else was looked for
    std::vector<Match> matches;
    /// Only of a line that may be a table's header or row.
    std::vector<Span> words;
    /// Set for a header, which has the column's name and no number. A row has only numbers.
    std::optional<std::size_t> column;
  };

  explicit LineMatcher(const ProgressRules& rules);

  /// The result stays valid until the next call.
  const Result& match(std::string_view line);

 private:
  struct Remembered {
    std::uint64_t shape = 0;
    std::size_t size = 0;
    Result result;
  };

  void match_patterns(std::string_view line, Result& result) const;
  void match_table(std::string_view line, Result& result) const;

  const std::vector<Pattern> patterns_;
  const std::string column_;
  const bool treats_digits_alike_;
  std::vector<Remembered> remembered_;
};

}  // namespace rankbar::cli
