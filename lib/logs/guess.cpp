#include "logs/guess.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "logs/dates.hpp"
#include "logs/line_matcher.hpp"
#include "logs/line_splitter.hpp"
#include "logs/position.hpp"
#include "os/format.hpp"
#include "output/log.hpp"
#include "record/numbers.hpp"

namespace rankbar::cli {
namespace {

using detail::real;

bool is_digit(char one) { return one >= '0' && one <= '9'; }
bool is_letter(char one) { return (one | ' ') >= 'a' && (one | ' ') <= 'z'; }
bool is_space(char one) { return one == ' ' || one == '\t'; }

struct NumberInLine {
  std::string_view label;  // the text since the number before
  std::string_view text;
  std::optional<double> value;  // nothing for a date, a time of day or a negative number
};

/// Weather models print their date as one word, which a time of day on the wall seldom is.
std::optional<double> model_date_in(std::string_view text) {
  return text.size() == 19 && text[10] == '_' ? date_in(text, {"%Y-%m-%d_%H:%M:%S"}) : std::nullopt;
}

/// Also the text after the last number, as one with no digits.
std::vector<NumberInLine> numbers_in(std::string_view line) {
  const auto at_is = [&](std::size_t at, std::string_view any) {
    return at < line.size() && any.find(line[at]) != std::string_view::npos;
  };
  const auto has_digit_at = [&](std::size_t at) { return at < line.size() && is_digit(line[at]); };
  std::vector<NumberInLine> numbers;
  std::size_t label = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const bool is_in_word = at > 0 && (is_letter(line[at - 1]) || is_digit(line[at - 1]));
    const std::size_t start = at;
    if (is_in_word || !has_digit_at(at + (at_is(at, "-.") ? (at_is(at + 1, ".") ? 2U : 1U) : 0U)))
      continue;
    // A slash belongs to a date, but not to "3/100".
    const bool is_date = has_digit_at(at + 3) && at_is(at + 4, "/") && at_is(at + 7, "/");
    for (++at;; ++at) {
      if (has_digit_at(at) || (at_is(at, is_date ? "/" : ".:-_") && has_digit_at(at + 1))) continue;
      if (!at_is(at, "eED") || !(has_digit_at(at + 1) || at_is(at + 1, "+-"))) break;
      ++at;  // past the exponent's sign
    }
    const std::string_view text = line.substr(start, at - start);
    const bool is_plain = text.find_first_of(":/_") == std::string_view::npos;
    const std::optional<double> value = is_plain ? value_in_text(text) : model_date_in(text);
    numbers.push_back({line.substr(label, start - label), text, value >= 0 ? value : std::nullopt});
    label = at = std::min(at, line.size());
  }
  numbers.push_back({line.substr(label), {}, {}});
  return numbers;
}

/// A pattern for the text, with any amount of space where it has some.
std::string pattern_for(std::string_view text) {
  std::string pattern;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char one = text[i];
    if (is_space(one) && i > 0 && is_space(text[i - 1])) continue;
    if (std::string_view(R"(\^$.|?*+()[]{})").find(one) != std::string_view::npos) pattern += '\\';
    pattern += is_space(one) ? R"(\s+)" : (one < ' ' || one == '\'' ? "." : std::string(1, one));
  }
  return pattern;
}

/// The same for the text before a number, whose padding shrinks as the number grows.
std::string pattern_before_number(std::string_view text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return pattern_for(text) + R"(\s*)";
}

/// The values at one place in one kind of line.
struct Series {
  std::string before;  // patterns
  std::string after;
  std::string words;                // that say what it is
  std::vector<double> values = {};  // without repeats
  bool is_whole = true;
  bool is_date = false;
  std::size_t first_line = 0;
  std::size_t last_line = 0;
  std::optional<double> total = std::nullopt;  // as in "3/100", if that is the same in all lines
  std::string before_total = {};
  std::string next_word = {};
};

bool mentions(const std::string& words, const RE2& any) { return RE2::PartialMatch(words, any); }

/// Positive for a series that is more likely a program's progress than not.
double score_of(const Series& series, std::size_t lines) {
  static const RE2 steps(
      R"((?i)step|iter|cycle|epoch|\bit\b|sweep|generation|round|batch|frame|\bscf\b)");
  static const RE2 times(R"((?i)time|\bt\b|\bday|year)");
  static const RE2 others(
      R"((?i)date|cpu|wall|clock|elapsed|exec|mem|_ms|took|spent|consumed|sample|)"
      R"(rank|proc|atom|point|band|\bion|\bpe\b|task|state|level|type|node)");
  const std::vector<double>& values = series.values;
  if (values.size() < 3 || series.after.ends_with(R"(\.)")) return 0;  // as in "2. Results"
  std::map<double, double> rises;
  double falls = 0;
  for (std::size_t i = 1; i < values.size(); ++i)
    ++(values[i] > values[i - 1] ? rises[values[i] - values[i - 1]] : falls);
  const double changes = real(values.size() - 1);
  if (falls > changes / 4 || rises.empty()) return 0;
  const double evenness =
      std::ranges::max_element(rises, {}, [](const auto& one) { return one.second; })->second /
      changes;
  const bool names_steps = mentions(series.words, steps);
  double score = std::min(std::log2(real(values.size())), 7.0) / 3 - 4.5;
  score += 3 * real(series.last_line - series.first_line) / real(lines);
  score += series.is_whole ? 2 * evenness + (names_steps ? 2.5 : 0) : 0;
  score += mentions(series.words, times) && !(series.is_whole && names_steps) ? 3 : 0;
  score += series.total >= values.back() ? 1.5 : 0;
  score -= mentions(series.words, others) ? 3 : 0;
  return score - (falls > 0 ? 1.5 + 8 * falls / changes : 0);
}

class Guesser {
 public:
  void read_line(std::string_view line) {
    constexpr std::size_t longest_line = 1000;
    constexpr std::size_t most_numbers = 12;
    if (line.size() > longest_line || detail::is_log_line(line)) return;
    const std::string text = without_escape_codes(line);
    const std::vector<NumberInLine> numbers =
        numbers_in(std::string_view(text).substr(size_of_label(text)));
    ++lines_;
    const bool is_row = std::ranges::all_of(numbers, [](const NumberInLine& one) {
      return std::ranges::none_of(one.label, is_letter);
    });
    if (numbers.size() == 1 && !is_row) note_header(text);
    std::string start_of_line = "^";
    for (std::size_t i = 0; i + 1 < numbers.size() && i < most_numbers; ++i) {
      start_of_line += i == 0 ? R"(\s*)" + pattern_before_number(trimmed(numbers[0].label))
                              : pattern_before_number(numbers[i].label);
      if (numbers[i].value && (!is_row || i < 3)) add(numbers, i, start_of_line, is_row);
      start_of_line += R"([-+.:/\w]+)";
    }
    if (numbers.size() > 1) first_of_header_.clear();
  }

  std::optional<Guess> best() const {
    const auto rank_of = [&](const auto& entry) {
      return std::pair(score_of(entry.second, lines_), entry.first);
    };
    const auto best = std::ranges::max_element(series_, {}, rank_of);
    if (best == series_.end() || rank_of(*best).first <= 0) return std::nullopt;
    const Series& series = best->second;
    std::string before = series.before;
    RE2::GlobalReplace(&before, R"(\\s\*\\s\*)", R"(\\s*)");
    if (series.is_date) return Guess{before + R"((?P<date>[-\d]+_[:\d]+))", true};
    if (series.is_whole && series.total >= series.values.back())
      return Guess{before + R"((?P<step>\d+))" + series.before_total + R"((?P<end>\d+))"};
    return Guess{before + (series.is_whole ? R"((\d+))" : R"((?P<time>[\d.]+(?:[eED][-+]?\d+)?))") +
                     series.after,
                 !series.is_whole, stated_end(series)};
  }

 private:
  static std::string_view trimmed(std::string_view text) {
    return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
  }

  void note_header(std::string_view line) {
    std::vector<std::string> words;
    for (line = trimmed(line); !line.empty() && words.size() <= 64;)
      line = trimmed(
          line.substr(words.emplace_back(line.substr(0, line.find_first_of(" \t"))).size()));
    headers_[words.size()] = words;
    first_of_header_ = words.size() > 2 ? words[0] : "";
  }

  /// A number is known by the words before it. With none, it is known by the rest of its line.
  Series kind_of(const std::vector<NumberInLine>& numbers, std::size_t index,
                 const std::string& start_of_line, bool is_row) const {
    constexpr std::size_t longest_label = 32;
    std::string_view label = numbers[index].label;
    const std::size_t size = label.find_last_not_of(" \t") + 1;  // without the padding
    if (size > longest_label) label.remove_prefix(size - longest_label);
    const auto* letter = std::ranges::find_if(label, is_letter);
    if (letter != label.end()) {
      const bool is_whole_start = index == 0 && label.size() == numbers[0].label.size();
      const bool follows_a_date =
          index > 0 && numbers[index - 1].label.find("Date") != std::string_view::npos;
      return {is_whole_start ? start_of_line : pattern_before_number({letter, label.end()}), "",
              std::string(label) + (follows_a_date ? " date" : "")};
    }
    const std::size_t rest = numbers.size() - index - 2;
    const auto header = headers_.find(numbers.size() - 1);
    const std::string words = header != headers_.end() ? header->second[index] : "";
    if (is_row && std::ranges::all_of(numbers[index + 1].label, is_space))
      return {start_of_line, detail::format_text(R"((?:\s+[-+.\deE]+){{{}}}\s*$)", rest), words};
    const auto text =
        std::find_if(numbers.begin() + static_cast<std::ptrdiff_t>(index) + 1, numbers.end() - 1,
                     [](const NumberInLine& one) { return !trimmed(one.label).empty(); });
    const std::string_view word = trimmed(text->label).substr(0, trimmed(text->label).find(' '));
    return {start_of_line,
            (&*text == &numbers[index + 1] ? R"(\s*)" : R"(\s.*)") + pattern_for(word),
            std::string(word) + (index > 0
                                     ? std::string(numbers[0].label)
                                     : std::string(numbers.back().label) + " " + first_of_header_)};
  }

  void add(const std::vector<NumberInLine>& numbers, std::size_t index,
           const std::string& start_of_line, bool is_row) {
    constexpr std::size_t most_series = 20'000;
    Series kind = kind_of(numbers, index, start_of_line, is_row);
    const std::string key = kind.before + " " + kind.after + (is_row ? kind.words : "");
    if (series_.size() == most_series && !series_.contains(key)) return;
    const auto [entry, is_new] = series_.try_emplace(key, std::move(kind));
    Series& series = entry->second;
    const NumberInLine& next = numbers[index + 1];
    const std::string_view between = trimmed(next.label).substr(0, trimmed(next.label).find(' '));
    const auto total = between == "/" || between == "of" ? next.value : std::nullopt;
    if (is_new) {
      series.first_line = lines_;
      series.next_word = between;
      series.total = total;
      series.before_total = R"(\s*)" + std::string(between) + R"(\s*)";
    }
    if (total != series.total) series.total.reset();
    const double value = numbers[index].value.value_or(0);
    series.is_date = numbers[index].text.find('_') != std::string_view::npos;
    series.is_whole = series.is_whole && std::ranges::all_of(numbers[index].text, is_digit);
    if (!series.values.empty() && series.values.back() == value) return;
    series.values.push_back(value);
    series.last_line = lines_;
  }

  /// A setting such as "nsteps = 5000", if the log has only one that fits.
  std::optional<double> stated_end(const Series& progress) const {
    static const RE2 steps(
        R"((?i)(\bn_?(time)?steps?|nstlim|(total|num|number of)[ _]?(time ?|md )?)"
        R"((steps?|iter\w*)( is)?|train_iters|running( for)?|^\s*run)[\s:=.]*$)");
    static const RE2 times(R"((?i)(\b(end|final|stop)[ _]?time|\bt_?(end|max|final))\W*(s\W*)?$)");
    static const RE2 running("(?i)running");  // may also be followed by the number of ranks
    static const RE2 unit("(?i)step|iter");
    std::set<double> ends;
    for (const auto& [key, series] : series_) {
      if (series.values.size() == 1 && series.values[0] >= progress.values.back() &&
          series.first_line < progress.first_line &&
          (!mentions(series.words, running) || mentions(series.next_word, unit)) &&
          mentions(series.words, progress.is_whole ? steps : times))
        ends.insert(series.values[0]);
    }
    return ends.size() == 1 ? std::optional(*ends.begin()) : std::nullopt;
  }

  std::unordered_map<std::string, Series> series_;
  std::map<std::size_t, std::vector<std::string>> headers_;  // the last with each number of words
  std::string first_of_header_;                              // if the line before was one
  std::size_t lines_ = 0;
};

}  // namespace

std::optional<Guess> guess_progress(std::string_view text) {
  Guesser guesser;
  LineSplitter([&](std::string_view line) { guesser.read_line(line); }).add(text);
  return guesser.best();
}

std::string options_that_pin(const std::string& pattern, std::optional<double> end, bool is_time) {
  std::string match = "--match '" + pattern + "'";  // a guessed pattern holds no quote
  if (!end || pattern.find("(?P<end>") != std::string::npos) return match;
  return detail::format_text("{} {} {}", match, is_time ? "--source" : "--total", *end);
}

}  // namespace rankbar::cli
