#include "logs/line_matcher.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace rankbar::cli {
namespace {

constexpr int remembered_bits = 11;

/// Eight bytes, with each digit made '0'.
std::uint64_t with_zero_digits(std::uint64_t bytes) {
  constexpr std::uint64_t each = 0x0101010101010101;
  const std::uint64_t values = bytes ^ (each * '0');  // below 10 in a digit's byte
  const std::uint64_t is_digit = ~(((values & each * 0x7F) + each * 0x76) | values) & each * 0x80;
  return bytes & ~((is_digit >> 7) * 0x0F);
}

/// A hash, taken eight bytes at a time.
std::uint64_t shape_of(std::string_view line) {
  std::uint64_t hash = line.size();
  const auto mix = [&](std::uint64_t bytes) {
    hash = (hash ^ with_zero_digits(bytes)) * 0x9E3779B97F4A7C15;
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

/// A row of YAML starts with a dash.
bool is_number(std::string_view word) {
  double ignored = 0;
  return word == "-" || std::from_chars(word.data(), word.data() + word.size(), ignored).ptr ==
                            word.data() + word.size();
}

}  // namespace

std::size_t size_of_label(std::string_view line) {
  static const Pattern label(R"(^( *\d+: |\[[\w@.,-]*\d\](?:<std...>: ?|:| )))");
  const std::size_t first = line.find_first_not_of(" 0123456789");
  if (first == std::string_view::npos || (line[first] != ':' && line[0] != '[')) return 0;
  const auto groups = label.search(line);
  return groups ? groups->at("").size() : 0;
}

LineMatcher::Pairs::Pairs(std::string_view text) {
  const auto kind = [](unsigned char one) {
    return one >= '0' && one <= '9' ? unsigned{'0'} : one;
  };
  for (std::size_t i = 1; i < text.size(); ++i) {
    const unsigned hash = (kind(static_cast<unsigned char>(text[i - 1])) * 256 +
                           kind(static_cast<unsigned char>(text[i]))) *
                              0x9E3779B1U >>
                          24;
    bits_[hash / 64] |= std::uint64_t{1} << hash % 64;
  }
}

bool LineMatcher::Pairs::may_hold(const Pairs& part) const {
  std::uint64_t missing = 0;
  for (std::size_t i = 0; i < bits_.size(); ++i) missing |= part.bits_[i] & ~bits_[i];
  return missing == 0;
}

LineMatcher::LineMatcher(Wanted wanted) : wanted_(std::move(wanted)) {
  for (const Pattern& pattern : wanted_.patterns)
    pairs_of_patterns_.emplace_back(pattern.literal());
  for (const std::string& text : wanted_.texts) pairs_of_texts_.emplace_back(text);
}

const LineMatcher::Result& LineMatcher::match(std::string_view line) {
  if (remembered_.empty()) remembered_.resize(1 << remembered_bits);  // most ranks print nothing
  const std::uint64_t shape = shape_of(line);
  Remembered& known = remembered_[shape >> (64 - remembered_bits)];
  if (known.shape == shape && known.size == line.size() && !known.depends_on_digits)
    return known.result;
  known.shape = shape;
  known.size = line.size();
  known.depends_on_digits = match_anew(line, known.result);
  return known.result;
}

bool LineMatcher::match_anew(std::string_view line, Result& result) const {
  const auto has_digit = [](const std::string& text) {
    return text.find_first_of("0123456789") != std::string::npos;
  };
  result.captures.clear();
  result.words.clear();
  result.text.reset();
  result.is_header = false;
  result.has_escape_codes = line.find('\x1b') != std::string_view::npos;
  if (result.has_escape_codes) return false;
  const Pairs pairs(line);
  bool depends_on_digits = has_digit(wanted_.column);
  for (std::size_t i = 0; i < wanted_.texts.size() && !result.text; ++i) {
    if (!pairs.may_hold(pairs_of_texts_[i])) continue;
    depends_on_digits = depends_on_digits || has_digit(wanted_.texts[i]);
    if (line.find(wanted_.texts[i]) != std::string_view::npos) result.text = i;
  }
  result.label_size = size_of_label(line);
  for (std::size_t i = 0; i < wanted_.patterns.size(); ++i) {
    if (!pairs.may_hold(pairs_of_patterns_[i])) continue;
    const Pattern& pattern = wanted_.patterns[i];
    depends_on_digits = depends_on_digits || pattern.tells_digits_apart();
    if (!add_captures(pattern, line, 0, result) && result.label_size > 0)
      add_captures(pattern, line, result.label_size, result);
  }
  if (!wanted_.column.empty()) match_table(line, result);
  // What looks like a label may be the position itself, as in "12: loss 0.3".
  for (const Capture& capture : result.captures) {
    if (capture.span.start < result.label_size && capture.span.size > 0) result.label_size = 0;
  }
  return depends_on_digits;
}

bool LineMatcher::add_captures(const Pattern& pattern, std::string_view line, std::size_t from,
                               Result& result) {
  const auto groups = pattern.search(line.substr(from));
  if (!groups) return false;
  std::vector<Capture>& captures = result.captures;
  const std::ptrdiff_t before = std::ssize(captures);
  if (pattern.regex().NumberOfCapturingGroups() == 0)
    captures.push_back({{Group::finished}, {line.size(), 0}});
  const auto& named = pattern.regex().NamedCapturingGroups();
  const bool names_a_position = named.contains("step") || named.contains("time");
  for (const auto& [name, text] : *groups) {
    const Span span{static_cast<std::size_t>(text.data() - line.data()), text.size()};
    if (const auto group = group_named(name)) captures.push_back({*group, span});
    if (name.empty() && !names_a_position) captures.push_back({{Group::step}, span});
  }
  std::sort(
      captures.begin() + before, captures.end(),
      [](const Capture& one, const Capture& other) { return one.name.group < other.name.group; });
  return true;
}

void LineMatcher::match_table(std::string_view line, Result& result) const {
  constexpr std::size_t most_columns = 256;
  const auto is_separator = [](char one) {
    return one == ' ' || one == '\t' || one == ',' || one == '\'';
  };
  const bool may_be_header = line.find(wanted_.column) != std::string_view::npos;
  bool fits = true;
  for (const char* end = line.begin() + result.label_size; fits;) {
    const char* start = std::find_if_not(end, line.end(), is_separator);
    if (start == line.end()) break;
    end = std::find_if(start, line.end(), is_separator);
    std::string_view word(start, end);
    // YAML has the names and the rows in brackets.
    if (word.starts_with('[')) word.remove_prefix(1);
    if (word.ends_with(']') && word.find('[') == std::string_view::npos) word.remove_suffix(1);
    if (word.empty()) continue;
    result.is_header = result.is_header || word == wanted_.column;
    result.words.push_back({static_cast<std::size_t>(word.begin() - line.begin()), word.size()});
    fits = is_number(word) != may_be_header && result.words.size() <= most_columns;
  }
  if (fits && may_be_header == result.is_header) return;
  result.words.clear();
  result.is_header = false;
}

std::string without_escape_codes(std::string_view line) {
  std::string text;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::size_t escape = std::min(line.find('\x1b', at), line.size());
    text += line.substr(at, escape - at);
    at = escape + 1;
    const auto skip_while = [&](auto is_inside) {
      while (at < line.size() && is_inside(line[at])) ++at;
    };
    if (at < line.size() && line[at] == ']') {
      skip_while([](char one) { return one != '\a' && one != '\x1b'; });
      if (at < line.size() && line[at] == '\x1b') ++at;
    } else if (at < line.size() && line[at] == '[') {
      ++at;
      skip_while([](char one) { return one >= ' ' && one < '@'; });
    } else {
      skip_while([](char one) { return one >= ' ' && one < '0'; });
    }
  }
  return text;
}

}  // namespace rankbar::cli
