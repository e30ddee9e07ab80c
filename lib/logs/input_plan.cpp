#include "logs/input_plan.hpp"

#include <algorithm>

#include "logs/position.hpp"
#include "os/file.hpp"

namespace rankbar::cli {
namespace {

constexpr std::size_t most_input_bytes = 1 << 20;
constexpr int most_input_files = 64;
constexpr int deepest_nesting = 16;

class InputReader {
 public:
  explicit InputReader(const InputRules& rules) : rules_(rules), variables_(rules.variables) {}

  /// Returns whether the rest of the input can still be followed.
  bool read(const std::filesystem::path& path) try {  // NOLINT(misc-no-recursion): for includes
    detail::FileVersion any;
    if (++files_ > most_input_files) return false;
    std::string text = detail::read_if_changed(path, most_input_bytes, any).value_or("");
    if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
        text.starts_with(byte_order_mark))
      text.erase(0, byte_order_mark.size());
    for (int i = 0; rules_.remove && i < deepest_nesting; ++i) {
      if (RE2::GlobalReplace(&text, rules_.remove->regex(), " ") == 0) break;
    }
    for (const std::string& line : statements_in(text)) {
      std::optional<Pattern::Groups> groups;
      for (const Pattern& pattern : rules_.lines) {
        if (!groups) groups = pattern.search(line);
      }
      if (!groups) continue;
      if (groups->contains("give_up")) return false;
      if (groups->contains("include")) {
        const std::filesystem::path named = value_of(groups->at("include"));
        if (!read(std::filesystem::exists(named) ? named : path.parent_path() / named))
          return false;
      }
      apply(*groups);
    }
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }

  InputPlan plan;

 private:
  /// Each is one line.
  std::vector<std::string> statements_in(const std::string& text) const {
    static const Pattern whole_line(R"(([^\r\n]+))");
    std::vector<std::string> statements;
    re2::StringPiece rest(text);
    for (std::string statement;
         RE2::FindAndConsume(&rest, rules_.statement.value_or(whole_line).regex(), &statement) &&
         !statement.empty();) {
      std::ranges::replace_if(
          statement, [](char one) { return one == '\n' || one == '\r'; }, ' ');
      statements.push_back(statement);
    }
    return statements;
  }

  /// The text, or the value of the variable that it names.
  std::string value_of(std::string_view text) const {
    const auto reference = rules_.variable ? rules_.variable->search(text) : std::nullopt;
    const auto found = reference && reference->contains("")
                           ? variables_.find(std::string(reference->at("")))
                           : variables_.end();
    return found == variables_.end() ? std::string(text) : found->second;
  }

  void apply(const Pattern::Groups& groups) {
    const auto number = [&](std::string_view group) {
      return groups.contains(group) ? position_in(value_of(groups.at(group))) : std::nullopt;
    };
    if (groups.contains("name")) {
      const std::string name(groups.at("name"));
      if (groups.contains("value")) variables_[name] = value_of(groups.at("value"));
      if (groups.contains("default")) variables_.try_emplace(name, value_of(groups.at("default")));
    }
    if (groups.contains("end")) plan.end = number("end");
    if (groups.contains("new_start")) starts_anew_ = true;
    if (groups.contains("steps") || groups.contains("last_step"))
      plan.runs.push_back(
          {number("steps"), number("last_step"), std::exchange(starts_anew_, false)});
  }

  const InputRules& rules_;
  std::map<std::string, std::string> variables_;
  int files_ = 0;
  bool starts_anew_ = false;
};

}  // namespace

std::optional<double> InputPlan::end_from(std::size_t index, double first_step) const {
  std::optional<double> last = end;
  for (std::size_t i = index; !end && i < runs.size(); ++i) {
    const Run& run = runs[i];
    if ((i > index && run.starts_anew) || (!run.steps && !run.last_step)) break;
    const double start = last.value_or(first_step);
    last = std::max(start, run.last_step.value_or(start + run.steps.value_or(0)));
  }
  return last;
}

InputPlan read_plan(const InputRules& rules) {
  InputReader reader(rules);
  if (!reader.read(rules.path)) reader.plan.end.reset();
  return reader.plan;
}

}  // namespace rankbar::cli
