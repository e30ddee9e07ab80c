#include "logs/lammps_input.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <span>
#include <sstream>

#include "logs/lammps_formula.hpp"
#include "logs/position.hpp"
#include "os/format.hpp"

namespace rankbar::cli {
namespace {

using detail::Strings;

/// Stands in a command for a value that only the running program knows.
constexpr std::string_view unknown_text = "\x01";

/// The input goes on in a way that cannot be foreseen.
struct Unforeseeable : std::runtime_error {
  Unforeseeable() : std::runtime_error("") {}
};

/// One for each command, without comments and with continued lines joined.
Strings commands_in(std::string text) {
  static const Pattern long_text(R"((?s:""".*?"""))");
  static const Pattern continuation(R"(&[ \t\r]*\n)");
  static const Pattern before_comment(R"(^((?:"[^"]*"|'[^']*'|[^#])*))");
  RE2::GlobalReplace(&text, long_text.regex(), std::string(unknown_text));
  RE2::GlobalReplace(&text, continuation.regex(), " ");
  Strings commands;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    commands.emplace_back(
        line.find('#') == std::string::npos ? line : before_comment.search(line)->at(""));
  return commands;
}

/// A text in quotes is one word.
Strings words_in(std::string_view command) {
  Strings words;
  for (std::size_t at = 0;
       (at = command.find_first_not_of(" \t\r", at)) != std::string_view::npos;) {
    const bool is_quoted = command[at] == '"' || command[at] == '\'';
    const std::size_t start = is_quoted ? at + 1 : at;
    at = std::min(command.find_first_of(is_quoted ? command.substr(at, 1) : " \t\r", start),
                  command.size());
    words.emplace_back(command.substr(start, at++ - start));
  }
  return words;
}

// NOLINTBEGIN(misc-no-recursion): files include files, and variables name variables
class LammpsReader {
 public:
  LammpsReader(std::filesystem::path folder, const Strings& arguments)
      : folder_(std::move(folder)) {
    for (auto word = arguments.begin(); arguments.end() - word > 2; ++word) {
      if (*word != "-var" && *word != "-v") continue;
      const auto end = std::find_if(word + 3, arguments.end(),
                                    [](const std::string& next) { return next.starts_with('-'); });
      variables_[word[1]].values.assign(word + 2, end);
    }
  }

  InputPlan read(const std::filesystem::path& path) {
    try {
      open(path);
      for (int count = 0; !files_.empty(); ++count) {
        OpenFile& file = files_.back();
        if (count > most_commands || plan_.runs.size() > most_runs) throw Unforeseeable();
        if (file.next == file.commands->size()) {
          files_.pop_back();
        } else {
          execute((*file.commands)[file.next++]);
        }
      }
    } catch (const std::runtime_error&) {
      if (!plan_.runs.empty()) plan_.runs.emplace_back();
    }
    return plan_;
  }

 private:
  static constexpr int most_commands = 200'000;
  static constexpr std::size_t most_runs = 20'000;
  static constexpr std::size_t deepest = 16;

  struct Variable {
    std::deque<std::string> values;  // `next` drops the first
    bool is_formula = false;
  };

  struct OpenFile {
    const Strings* commands = nullptr;
    std::size_t next = 0;
  };

  void open(const std::filesystem::path& path) {
    if (files_.size() == deepest) throw Unforeseeable();
    if (!texts_.contains(path)) texts_[path] = commands_in(read_input(folder_ / path));
    files_.push_back({&texts_[path]});
  }

  std::optional<double> evaluate(std::string_view formula, std::size_t depth = 0) const {
    if (++evaluations_ > 10 * most_commands) throw Unforeseeable();
    return evaluate_formula(formula, [&](std::string_view word) -> std::optional<double> {
      if (word == "dt") return time_step_;
      if (word == "step") return step_;
      const auto found = variables_.find(std::string(word.substr(word.starts_with("v_") ? 2 : 0)));
      if (!word.starts_with("v_") || found == variables_.end() || depth == deepest)
        return std::nullopt;
      return evaluate(found->second.values.front(), depth + 1);
    });
  }

  std::string text_of_formula(std::string_view formula) const {
    const std::optional<double> value = evaluate(formula.substr(0, formula.find(":%")));
    return value ? detail::format_text("{:.15g}", *value) : std::string(unknown_text);
  }

  std::string text_of_variable(const std::string& name) const {
    const auto found = variables_.find(name);
    if (found == variables_.end()) return std::string(unknown_text);
    const auto& [values, is_formula] = found->second;
    return is_formula ? text_of_formula(values.front()) : values.front();
  }

  /// Replaces $x, ${name} and $(formula), but not in quotes.
  std::string substituted(std::string_view command) const {
    std::string text;
    char quote = 0;
    for (std::size_t at = 0; at < command.size(); ++at) {
      const char one = command[at];
      if (one == quote || (quote == 0 && (one == '"' || one == '\'')))
        quote = quote == 0 ? one : '\0';
      if (one != '$' || quote != 0 || ++at == command.size()) {
        text += one;
      } else if (const std::size_t open = at; command[open] == '{') {
        at = std::min(command.find('}', open), command.size());
        text += text_of_variable(std::string(command.substr(open + 1, at - open - 1)));
      } else if (command[open] == '(') {
        for (int depth = 1; depth > 0 && ++at < command.size();)
          depth += command[at] == '(' ? 1 : (command[at] == ')' ? -1 : 0);
        text += text_of_formula(command.substr(open + 1, at - open - 1));
      } else {
        text += text_of_variable({command[open]});
      }
      if (text.size() > 65536) throw Unforeseeable();
    }
    return text;
  }

  void define(const Strings& words) {
    const std::string& name = words[1];
    const std::string& style = words[2];
    if (style == "delete") return void(variables_.erase(name));
    Variable variable{{words.size() > 3 ? words[3] : ""}, style == "equal"};
    if (style == "index" && words.size() > 3) {
      variable.values.assign(words.begin() + 3, words.end());
    } else if (style == "loop" && words.size() > 3) {
      const auto second = words.size() > 4 ? position_in(words[4]) : std::nullopt;
      const auto first = second ? position_in(words[3]) : 1;
      const auto last = second ? second : position_in(words[3]);
      if (!first || !last || *last < *first || *last - *first > most_commands)
        throw Unforeseeable();
      variable.values.clear();
      for (auto i = detail::to_count(*first); i <= detail::to_count(*last) && i < 1 << 30; ++i)
        variable.values.push_back(std::to_string(i));
    } else if (style != "equal" && style != "string" && style != "world") {
      variable.values.clear();
    }
    if (variable.values.empty()) variable.values = {std::string(unknown_text)};
    // A list that is already defined keeps its place, which is how loops and -var work.
    const bool is_list = style == "index" || style == "loop" || style == "world";
    if (!is_list || !variables_.contains(name)) variables_[name] = std::move(variable);
  }

  void next(std::span<const std::string> names) {
    for (const std::string& name : names) {
      if (text_of_variable(name) == unknown_text) throw Unforeseeable();
      variables_[name].values.pop_front();
      if (!variables_[name].values.empty()) continue;
      variables_.erase(name);
      skips_next_jump_ = true;
    }
  }

  void jump(const Strings& words) {
    if (std::exchange(skips_next_jump_, false)) return;
    const Strings* own = files_.back().commands;
    files_.pop_back();
    words[1] == "SELF" ? files_.push_back({own}) : open(words[1]);
    if (words.size() < 3) return;
    OpenFile& file = files_.back();
    const auto label = std::ranges::find_if(*file.commands, [&](const std::string& command) {
      return command.find("label") != std::string::npos &&
             words_in(command) == Strings{"label", words[2]};
    });
    file.next = static_cast<std::size_t>(label - file.commands->begin());
  }

  /// if CONDITION then COMMANDS [elif CONDITION COMMANDS]... [else COMMANDS]
  void branch(const Strings& words) {
    for (auto word = words.begin(); words.end() - word > 1;) {
      const auto holds = *word == "else" ? 1 : evaluate(substituted(*++word));
      const auto end = std::find_if(++word, words.end(), [](const std::string& one) {
        return one == "elif" || one == "else";
      });
      if (!holds) return skip_unknown_branches({word, words.end()});
      if (*holds != 0)
        return void(std::for_each(word, end, [&](const auto& one) { execute(one); }));
      word = end;
    }
  }

  void skip_unknown_branches(std::span<const std::string> commands) {
    static const std::set<std::string> deciding{"run",  "minimize", "jump",           "include",
                                                "next", "if",       "reset_timestep", "quit"};
    for (const std::string& command : commands) {
      const Strings words = words_in(command);
      if (!words.empty() && deciding.contains(words[0])) throw Unforeseeable();
      if (words.size() > 1 && words[0] == "variable")
        variables_[words[1]] = {{std::string(unknown_text)}};
    }
  }

  void add_run(InputPlan::Run run) {
    if (run.last_step && step_) run.steps = std::max(0.0, *run.last_step - *step_);
    step_ = run.last_step
                ? run.last_step
                : (step_ && run.steps ? std::optional(*step_ + *run.steps) : std::nullopt);
    run.starts_anew = std::exchange(starts_anew_, false);
    plan_.runs.push_back(run);
  }

  void run(const Strings& words) {
    const auto every = std::ranges::find(words, "every");
    const std::optional<double> length = position_in(words[1]);
    if (std::find(words.begin(), every, "upto") != every) {
      if (every != words.end()) throw Unforeseeable();
      return add_run({.last_step = length});
    }
    if (words.end() - every < 2) return add_run({.steps = length});
    const double each = position_in(every[1]).value_or(0);
    if (!length || each < 1 || *length / each > most_runs) throw Unforeseeable();
    for (std::int64_t i = 0; detail::real(i) * each < *length; ++i)
      add_run({.steps = std::min(each, *length - detail::real(i) * each)});
  }

  void execute(const std::string& command) {
    static const std::set<std::string> own_loops{"hyper", "neb", "prd",   "python",
                                                 "rerun", "tad", "temper"};
    const Strings words = words_in(substituted(command));
    if (words.empty() || files_.empty()) return;
    const std::string& name = words[0];
    if (name == "quit") files_.clear();
    if (name == "clear" || name == "read_restart" || name == "read_dump") {
      step_ = name == "clear" ? std::optional(0.0) : std::nullopt;
      starts_anew_ = true;
    }
    if (own_loops.contains(name) || name == unknown_text) throw Unforeseeable();
    if (words.size() < 2) return;
    if (name == "variable" && words.size() > 2) define(words);
    if (name == "next") next(std::span(words).subspan(1));
    if (name == "jump") jump(words);
    if (name == "include") open(words[1]);
    if (name == "if") branch(words);
    if (name == "partition") skip_unknown_branches(words);
    if (name == "timestep") time_step_ = position_in(words[1], Measure::time);
    if (name == "run") run(words);
    if (name == "minimize")
      add_run({.convergence = {.limit = words.size() > 3 ? position_in(words[3]) : std::nullopt}});
    if (name == "reset_timestep") {
      step_ = position_in(words[1]);
      starts_anew_ = true;
    }
  }

  const std::filesystem::path folder_;
  std::map<std::filesystem::path, Strings> texts_;
  std::vector<OpenFile> files_;
  std::map<std::string, Variable> variables_;
  std::optional<double> step_ = 0;
  std::optional<double> time_step_;
  bool starts_anew_ = false;
  bool skips_next_jump_ = false;
  mutable int evaluations_ = 0;
  InputPlan plan_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

InputPlan read_lammps_input(const std::filesystem::path& path, const std::filesystem::path& folder,
                            const Strings& arguments) {
  return LammpsReader(folder, arguments).read(path);
}

}  // namespace rankbar::cli
