#include "logs/skimmer.hpp"

#include <algorithm>
#include <array>

#include "logs/line_splitter.hpp"

namespace rankbar::cli {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

bool is_line_end(char one) { return one == '\n' || one == '\r'; }

std::string_view line_at(std::string_view block, std::size_t at) {
  const char* start = block.begin() + at;
  while (start != block.begin() && !is_line_end(start[-1])) --start;
  return {start, std::find_if(block.begin() + at, block.end(), is_line_end)};
}

bool has_any_group(const Pattern& pattern, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) {
    return pattern.regex().NamedCapturingGroups().contains(name);
  });
}

}  // namespace

void read_lines(std::string_view text, OutputReader& reader) {
  LineSplitter lines([&](std::string_view line) { reader.read_line(line); });
  lines.add(text);
  lines.end_line();
}

std::size_t Skimmer::Needle::find_in(std::string_view block, std::size_t from) const {
  for (std::size_t at = from + rarest; (at = block.find(text[rarest], at)) != nowhere; ++at) {
    if (block.substr(at - rarest).starts_with(text)) return at - rarest;
  }
  return nowhere;
}

void Skimmer::choose_needles(const OutputReader& reader, std::string_view block) {
  const ProgressRules* rules = reader.run() != nullptr ? &reader.run()->rules() : nullptr;
  if (rules == rules_) return;
  *this = {};
  rules_ = rules;
  std::array<int, 256> counts{};
  for (const char one : block) ++counts.at(static_cast<unsigned char>(one));
  std::string chosen;  // texts that share their rare byte are ruled out together
  const auto add = [&](std::vector<Needle>& needles, const std::string& text) {
    const auto rarest = std::ranges::min_element(text, {}, [&](char one) {
      return std::pair(counts.at(static_cast<unsigned char>(one)), chosen.find(one));
    });
    if (!text.empty()) chosen += *rarest;
    needles.push_back({text, static_cast<std::size_t>(rarest - text.begin())});
    must_read_all_ = must_read_all_ || text.empty();
  };
  for (const std::string& banner : rules->banners) add(landmarks_, banner);
  patterns_of_landmarks_.resize(landmarks_.size());
  const bool counts_times = reader.run()->progress().is_time && !reader.run()->state().step;
  const bool counts_finished = !rules->has(Group::begun) && !rules->has(Group::epoch);
  for (const Pattern& pattern : rules->lines) {
    const bool is_plain = pattern.regex().NamedCapturingGroups().empty();
    if (has_any_group(pattern, {"run_end", "complete"})) {
      add(landmarks_, pattern.literal());
      patterns_of_landmarks_.emplace_back(pattern);
    } else if (pattern.regex().NumberOfCapturingGroups() == 0 || has_any_group(pattern, {"took"}) ||
               (counts_finished && has_any_group(pattern, {"finished"})) ||
               (counts_times && (is_plain || has_any_group(pattern, {"step", "time", "date"})))) {
      add(counted_, pattern.literal());
    }
  }
}

bool Skimmer::needs_only_samples(const OutputReader& reader, std::string_view any_block) {
  choose_needles(reader, any_block);
  return landmarks_.empty() && counted_.empty();
}

bool Skimmer::has_landmark(std::string_view block) const {
  std::string absent;
  for (std::size_t i = 0; i < landmarks_.size(); ++i) {
    const char rare = landmarks_[i].text[landmarks_[i].rarest];
    if (absent.find(rare) != nowhere) continue;
    if (block.find(rare) == nowhere) {
      absent += rare;
      continue;
    }
    const std::optional<Pattern>& pattern = patterns_of_landmarks_[i];
    for (std::size_t at = 0; (at = landmarks_[i].find_in(block, at)) != nowhere; ++at) {
      const std::string line = without_escape_codes(line_at(block, at));
      if (!pattern || pattern->search(line) || pattern->search(line.substr(size_of_label(line))))
        return true;
    }
  }
  return false;
}

void Skimmer::read_counted_lines(std::string_view block, OutputReader& reader) const {
  std::vector<std::size_t> next;
  next.reserve(counted_.size());
  for (const Needle& needle : counted_) next.push_back(needle.find_in(block, 0));
  while (!next.empty() && std::ranges::min(next) != nowhere) {
    const std::string_view line = line_at(block, std::ranges::min(next));
    if (line.size() <= LineSplitter::longest_line) reader.read_line(line);
    const auto end = static_cast<std::size_t>(line.end() - block.begin());
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (next[i] < end) next[i] = counted_[i].find_in(block, end);
    }
  }
}

void Skimmer::skim(std::string_view block, OutputReader& reader) {
  choose_needles(reader, block);
  if (must_read_all_) return read_lines(block, reader);
  const bool is_landmark = has_landmark(block);
  if (std::exchange(follows_landmark_, is_landmark) || is_landmark)
    return read_lines(block, reader);
  const std::string_view last = line_at(block, block.size() - std::min(block.size(), sample_bytes));
  const auto sample = static_cast<std::size_t>(last.begin() - block.begin());
  reader.note_skipped_lines();
  read_counted_lines(block.substr(0, sample), reader);
  read_lines(block.substr(sample), reader);
}

}  // namespace rankbar::cli
