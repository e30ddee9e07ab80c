#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "logs/group.hpp"
#include "logs/pattern.hpp"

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

  struct Wanted {
    std::vector<Pattern> patterns = {};
    std::string column = {};              // a word in a table's header
    std::vector<std::string> texts = {};  // to be found as they are
  };

  /// The first group without a name is Group::step. A pattern with no group gives Group::finished.
  struct Capture {
    GroupName name;
    Span span;
  };

  struct Result {
    bool has_escape_codes = false;    // then nothing else was looked for
    bool is_header = false;           // it has the column's name and no number
    std::size_t label_size = 0;       // of the rank's number that a launcher has put in front
    std::optional<std::size_t> text;  // the index of the first that the line holds
    std::vector<Capture> captures;
    /// Only of a table's header, or of a line of numbers.
    std::vector<Span> words;
  };

  explicit LineMatcher(Wanted wanted);

  /// The result stays valid until the next call.
  const Result& match(std::string_view line);

 private:
  struct Remembered {
    std::uint64_t shape = 0;
    std::size_t size = 0;
    bool depends_on_digits = false;
    Result result;
  };

  /// A set of hashes of a text's pairs of neighbouring bytes, with all digits alike. It rules out
  /// most patterns at once.
  class Pairs {
   public:
    explicit Pairs(std::string_view text);
    bool may_hold(const Pairs& part) const;

   private:
    std::array<std::uint64_t, 4> bits_{};
  };

  /// Returns whether a line with other digits could give another result.
  bool match_anew(std::string_view line, Result& result) const;
  static bool add_captures(const Pattern& pattern, std::string_view line, std::size_t from,
                           Result& result);
  void match_table(std::string_view line, Result& result) const;

  const Wanted wanted_;
  std::vector<Pairs> pairs_of_patterns_;
  std::vector<Pairs> pairs_of_texts_;
  std::vector<Remembered> remembered_;
};

/// Of "12: " from srun, "[1,12]<stdout>:" from Open MPI, "[12] " from MPICH, or "[rank12]:" from
/// torchrun.
std::size_t size_of_label(std::string_view line);

/// Without the codes that set a colour, move the cursor or name the window.
std::string without_escape_codes(std::string_view line);

}  // namespace rankbar::cli
