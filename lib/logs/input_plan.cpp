#include "logs/input_plan.hpp"

#include <algorithm>

#include "logs/lammps_input.hpp"
#include "logs/position.hpp"
#include "os/file.hpp"

namespace rankbar::cli {
namespace {

constexpr std::size_t most_input_bytes = 1 << 20;
constexpr int most_input_files = 64;
constexpr int deepest_nesting = 16;

class InputReader {
 public:
  InputReader(const InputRules& rules, std::filesystem::path folder, InputVariables variables)
      : plan{.variables = std::move(variables)}, rules_(rules), folder_(std::move(folder)) {}

  /// Returns whether the rest of the input can still be followed.
  bool read(const std::filesystem::path& path) try {  // NOLINT(misc-no-recursion): for includes
    if (++files_ > most_input_files) return false;
    std::string text = read_input(path);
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
        const bool is_in_folder = std::filesystem::exists(folder_ / named);
        if (!read((is_in_folder ? folder_ : path.parent_path()) / named)) return false;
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
                           ? plan.variables.find(std::string(reference->at("")))
                           : plan.variables.end();
    return found == plan.variables.end() ? std::string(text) : found->second;
  }

  void apply(const Pattern::Groups& groups) {
    const auto number = [&](std::string_view group) {
      return groups.contains(group) ? position_in(value_of(groups.at(group))) : std::nullopt;
    };
    if (groups.contains("name")) {
      const std::string name(groups.at("name"));
      if (groups.contains("value")) plan.variables[name] = value_of(groups.at("value"));
      if (groups.contains("default"))
        plan.variables.try_emplace(name, value_of(groups.at("default")));
    }
    for (const auto& [name, text] : groups) {
      const std::optional<GroupName> known = group_named(name);
      if (known && is_fact(known->group))
        plan.facts[known->group] = is_flag(known->group) ? 1 : number(name);
      if (known && known->group == Group::target)
        plan.criteria.set_target(known->criterion, number(name).value_or(0));
    }
    if (groups.contains("new_start")) starts_anew_ = true;
    if (groups.contains("steps") || groups.contains("last_step"))
      plan.runs.push_back(
          {number("steps"), number("last_step"), std::exchange(starts_anew_, false)});
  }

  const InputRules& rules_;
  const std::filesystem::path folder_;
  int files_ = 0;
  bool starts_anew_ = false;
};

bool has_length(const InputPlan::Run& run) { return run.steps || run.last_step; }

/// A run up to some step has a length only if it is known where it starts.
bool starts_a_stage(const InputPlan::Run& before, const InputPlan::Run& run) {
  return !has_length(before) || !has_length(run) || (run.starts_anew && !run.steps);
}

}  // namespace

std::optional<double> InputPlan::steps_from(std::size_t index, double first_step) const {
  if (index >= runs.size() || !has_length(runs[index])) return std::nullopt;
  double total = 0;
  double step = first_step;
  bool knows_step = true;
  for (std::size_t i = index; i < runs.size(); ++i) {
    const Run& run = runs[i];
    knows_step = knows_step && (i == index || !run.starts_anew);
    if (i > index && (starts_a_stage(runs[i - 1], run) || (!run.steps && !knows_step))) break;
    const double steps = run.steps.value_or(std::max(0.0, run.last_step.value_or(0) - step));
    total += steps;
    step += steps;
  }
  return total;
}

std::size_t InputPlan::stage_of(std::size_t index) const {
  std::size_t stage = 1;
  for (std::size_t i = 1; i <= index && i < runs.size(); ++i)
    stage += starts_a_stage(runs[i - 1], runs[i]) ? 1U : 0U;
  return stage;
}

std::string read_input(const std::filesystem::path& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  detail::FileVersion any;
  const std::string text = detail::read_if_changed(path, most_input_bytes, any).value_or("");
  return text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
}

InputPlan read_plan(const InputRules& rules, const std::filesystem::path& path,
                    const std::filesystem::path& folder, const detail::Strings& arguments) {
  if (rules.is_lammps) return read_lammps_input(path, folder, arguments);
  InputVariables variables;
  for (std::size_t i = 0; i + 2 < arguments.size(); ++i) {
    if (std::ranges::count(rules.variable_options, arguments[i]) > 0)
      variables.try_emplace(arguments[i + 1], arguments[i + 2]);
  }
  InputReader reader(rules, folder, std::move(variables));
  if (!reader.read(path)) reader.plan.facts = {};
  return reader.plan;
}

}  // namespace rankbar::cli
