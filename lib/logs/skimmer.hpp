#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "logs/output_reader.hpp"

namespace rankbar::cli {

/// Reads the middle of a large log quickly. Most lines there only set what a later line sets again,
/// so it looks for the few that are counted, or that start or end a run.
class Skimmer {
 public:
  /// Of each block that it skims, this much at the end is read line by line, to follow the pace.
  static constexpr std::size_t sample_bytes = 4 << 10;

  /// Whether a block's sample is all that it needs.
  bool needs_only_samples(const OutputReader& reader, std::string_view any_block);
  /// `block` holds whole lines.
  void skim(std::string_view block, OutputReader& reader);

 private:
  /// A text, and the place in it of the byte that is rarest in this log.
  struct Needle {
    std::string text;
    std::size_t rarest = 0;

    std::size_t find_in(std::string_view block, std::size_t from) const;
  };

  void choose_needles(const OutputReader& reader, std::string_view block);
  bool has_landmark(std::string_view block) const;
  void read_counted_lines(std::string_view block, OutputReader& reader) const;

  const ProgressRules* rules_ = nullptr;
  std::vector<Needle> landmarks_;  // the lines around these are all read
  std::vector<std::optional<Pattern>> patterns_of_landmarks_;
  std::vector<Needle> counted_;
  bool must_read_all_ = false;
  bool follows_landmark_ = false;
};

/// Gives each line of a text, whose last need not end.
void read_lines(std::string_view text, OutputReader& reader);

}  // namespace rankbar::cli
