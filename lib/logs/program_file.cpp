#include "logs/program_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <nlohmann/json.hpp>

#include "os/file.hpp"
#include "os/format.hpp"
#include "record/limits.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using detail::Strings;

constexpr std::size_t most_program_file_bytes = 64 << 10;

void refuse_other_keys(const Json& object, const Strings& known) {
  if (!object.is_object()) throw std::runtime_error("expected a JSON object");
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::count(known, key) == 0)
      throw std::runtime_error(detail::format_text(R"(there is no key "{}")", key));
  }
}

template <class T>
T value_at(const Json& object, const char* key, const T& otherwise = {}) try {
  return object.value(key, otherwise);
} catch (const Json::exception& error) {
  throw std::runtime_error(
      detail::format_text(R"("{}" has the wrong type: {})", key, error.what()));
}

template <class IsKnown>
Pattern checked_pattern(const std::string& expression, IsKnown is_known) {
  Pattern pattern(expression);
  for (const auto& [group, index] : pattern.regex().NamedCapturingGroups()) {
    if (!is_known(group))
      throw std::runtime_error(detail::format_text(R"(a group cannot be named "{}" there)", group));
  }
  return pattern;
}

bool is_group_of_output(const std::string& name) { return group_named(name).has_value(); }

bool is_group_of_input(const std::string& name) {
  const Strings own{"name",  "value",     "default",   "include",
                    "steps", "last_step", "new_start", "give_up"};
  const std::optional<GroupName> known = group_named(name);
  return std::ranges::count(own, name) > 0 ||
         (known && (is_fact(known->group) || known->group == Group::target));
}

std::optional<Pattern> pattern_at(const Json& json, const char* key, const std::string& before = "",
                                  const std::string& after = "") {
  if (!json.contains(key)) return std::nullopt;
  return Pattern(before + value_at<std::string>(json, key) + after);
}

InputRules input_rules_of(const Json& json) {
  refuse_other_keys(json, {"paths", "reread", "language", "remove", "statement", "variable",
                           "variable_options", "lines"});
  if (value_at<std::string>(json, "language", "lammps") != "lammps")
    throw std::runtime_error(R"(the only "language" is "lammps")");
  InputRules input{value_at<Strings>(json, "paths"),
                   value_at<bool>(json, "reread"),
                   json.contains("language"),
                   pattern_at(json, "remove"),
                   pattern_at(json, "statement", "(", ")"),
                   pattern_at(json, "variable", "^(?:", ")$"),
                   value_at<Strings>(json, "variable_options")};
  for (const std::string& expression : value_at<Strings>(json, "lines"))
    input.lines.push_back(checked_pattern(expression, is_group_of_input));
  return input;
}

StopRules stop_rules_of(const Json& json) {
  refuse_other_keys(json, {"signal", "paths", "text", "replace", "exit_codes", "unless"});
  const std::map<std::string, int> signals{{"", 0},         {"TERM", SIGTERM}, {"INT", SIGINT},
                                           {"HUP", SIGHUP}, {"USR1", SIGUSR1}, {"USR2", SIGUSR2}};
  const auto signal = signals.find(value_at<std::string>(json, "signal"));
  if (signal == signals.end() || (signal->second != 0) == json.contains("paths"))
    throw std::runtime_error(
        R"("stop" needs "paths", or a "signal" of TERM, INT, HUP, USR1 or USR2)");
  return {signal->second,
          value_at<Strings>(json, "paths"),
          value_at<std::string>(json, "text"),
          pattern_at(json, "replace"),
          value_at<std::vector<int>>(json, "exit_codes"),
          pattern_at(json, "unless")};
}

Json parsed_program_file(const std::string& text) {
  Json json = Json::parse(text, nullptr, true, true);
  if (!json.is_object() || value_at<Json>(json, "schema") != 1)
    throw std::runtime_error(R"(it needs "schema": 1, the only one that this rankbar reads)");
  refuse_other_keys(json, {"schema", "name", "checked", "command", "banners", "signs", "unit",
                           "lines", "column", "columns", "date_formats", "timestamp_formats",
                           "may_start_again", "follow", "input", "stop"});
  return json;
}

/// A loss is the one number that every trainer prints. "best_loss" and the like may start as NaN.
const Pattern& loss_of_nan() {
  static const Pattern pattern(
      R"(\b(?:train_)?[Ll]oss['"]?\s*[:=]?\s*['"]?-?(?P<diverged>nan|NaN|NAN)\b)");
  return pattern;
}

}  // namespace

bool ProgressRules::has(Group group) const {
  const std::string key(group_names.at(static_cast<std::size_t>(group)));
  return std::ranges::any_of(
      lines, [&](const Pattern& one) { return one.regex().NamedCapturingGroups().contains(key); });
}

bool ProgressRules::counts_lines() const {
  return std::ranges::any_of(
      lines, [](const Pattern& one) { return one.regex().NumberOfCapturingGroups() == 0; });
}

ProgressRules rules_for_match(const std::string& expression, const std::string& name) {
  if (expression.empty()) throw std::runtime_error("--match is empty");
  const Pattern pattern(expression);
  const Strings known{"step", "time", "date", "end", "epoch", "epochs", "residual", "clock"};
  for (const auto& [group, index] : pattern.regex().NamedCapturingGroups()) {
    if (std::ranges::count(known, group) > 0) continue;
    throw std::runtime_error(detail::format_text(
        R"(--match names a group "{}"; it can be step, time, date, end, epoch, epochs, residual or clock)",
        group));
  }
  ProgressRules rules{
      .name = name,
      .lines = {pattern},
      .date_formats = {"%Y-%m-%d_%H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d"},
      .may_start_again = true};
  // With only a residual, each line that has one is a step.
  const auto& named = pattern.regex().NamedCapturingGroups();
  if (named.contains("residual") && !named.contains("step") && !named.contains("time") &&
      std::ssize(named) == pattern.regex().NumberOfCapturingGroups())
    rules.lines[0] = Pattern("(?P<finished>)(?:" + expression + ")");
  rules.lines.push_back(loss_of_nan());
  return rules;
}

ProgramFile::ProgramFile(const fs::path& file) : path(file) {
  detail::FileVersion any;
  text = detail::read_if_changed(file, most_program_file_bytes, any).value_or("");
  const Json json = parsed_program_file(text);
  name = value_at<std::string>(json, "name", file.stem());
  checked = value_at<std::string>(json, "checked");
  banners = value_at<Strings>(json, "banners");
  signs = value_at<Strings>(json, "signs");
  command_ = value_at<std::string>(json, "command");
  if (command_.empty() && banners.empty() && signs.empty())
    throw std::runtime_error(R"(it has no "command", "banners" or "signs")");
  if (std::ranges::count(banners, "") + std::ranges::count(signs, "") > 0)
    throw std::runtime_error("one of its banners or signs is empty");
}

std::optional<Strings> ProgramFile::find_in(const Strings& command) const {
  constexpr std::size_t most_words = 64;
  if (command_.empty()) return std::nullopt;
  std::unique_lock lock(mutex_);
  const Pattern& program =
      command_pattern_ ? *command_pattern_ : command_pattern_.emplace("^(?:" + command_ + ") ");
  lock.unlock();
  for (std::size_t first = 0; first < std::min(command.size(), most_words); ++first) {
    std::string words = fs::path(command[first]).filename().native() + " ";
    for (std::size_t i = first + 1; i < std::min(command.size(), most_words); ++i)
      words += command[i] + " ";
    if (!program.search(words)) continue;
    std::error_code ignored;
    const fs::file_status file = fs::status(command[first], ignored);
    const bool is_data =
        fs::is_directory(file) || (fs::exists(file) && access(command[first].c_str(), X_OK) != 0);
    // A name without a slash is looked up on the PATH, whatever this folder holds.
    if (first > 0 && is_data && command[first].find_first_of("/.") != std::string::npos) continue;
    return Strings(command.begin() + static_cast<std::ptrdiff_t>(first), command.end());
  }
  return std::nullopt;
}

std::shared_ptr<const ProgressRules> ProgramFile::rules() const {
  const std::lock_guard lock(mutex_);
  if (rules_) return rules_;
  const Json json = parsed_program_file(text);
  ProgressRules rules{.name = name,
                      .unit = value_at<std::string>(json, "unit", "steps"),
                      .column = value_at<std::string>(json, "column"),
                      .banners = banners,
                      .date_formats = value_at<Strings>(json, "date_formats"),
                      .timestamp_formats = value_at<Strings>(json, "timestamp_formats"),
                      .follow = value_at<Strings>(json, "follow"),
                      .may_start_again = value_at<bool>(json, "may_start_again")};
  for (const std::string& expression : value_at<Strings>(json, "lines"))
    rules.lines.push_back(checked_pattern(expression, is_group_of_output));
  if (rules.lines.empty() && rules.column.empty())
    throw std::runtime_error(R"(it has neither "lines" nor "column")");
  rules.lines.push_back(loss_of_nan());
  for (const auto& [header, group] :
       value_at<std::map<std::string, std::string>>(json, "columns")) {
    const std::optional<GroupName> known = group_named(group);
    if (!known) throw std::runtime_error(detail::format_text(R"(there is no group "{}")", group));
    rules.columns[header] = known->group;
  }
  if (std::max(rules.name.size(), rules.unit.size()) > detail::limits::name_bytes)
    throw std::runtime_error("its name or unit is longer than 255 bytes");
  if (json.contains("input")) rules.input = input_rules_of(json.at("input"));
  if (json.contains("stop")) rules.stop = stop_rules_of(json.at("stop"));
  return rules_ = std::make_shared<const ProgressRules>(std::move(rules));
}

std::optional<std::string> with_argument(const std::string& path, const Strings& arguments) {
  const std::size_t open = path.find('<');
  const std::size_t close = path.find('>', open);
  if (close == std::string::npos) return path;
  const auto option = std::ranges::find(arguments, path.substr(open + 1, close - open - 1));
  if (arguments.end() - option < 2) return std::nullopt;
  return path.substr(0, open) + option[1] + path.substr(close + 1);
}

}  // namespace rankbar::cli
