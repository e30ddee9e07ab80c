#include "logs/program_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "os/file.hpp"
#include "os/format.hpp"
#include "record/limits.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Words = std::span<const std::string>;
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

std::vector<Pattern> patterns_at(const Json& object, const Strings& known_groups) {
  std::vector<Pattern> patterns;
  for (const std::string& expression : value_at<Strings>(object, "lines")) {
    for (const auto& [group, index] :
         patterns.emplace_back(expression).regex().NamedCapturingGroups()) {
      if (std::ranges::count(known_groups, group) == 0)
        throw std::runtime_error(
            detail::format_text(R"(a group cannot be named "{}" there)", group));
    }
  }
  return patterns;
}

/// The first of the paths whose <OPTION>, if it has one, is among the arguments. The word after
/// that option takes its place.
std::string path_for(const Strings& paths, Words arguments) {
  for (const std::string& path : paths) {
    const std::size_t open = path.find('<');
    const std::size_t close = path.find('>', open);
    if (close == std::string::npos) return path;
    const auto option = std::ranges::find(arguments, path.substr(open + 1, close - open - 1));
    if (arguments.end() - option > 1)
      return path.substr(0, open) + option[1] + path.substr(close + 1);
  }
  return "";
}

InputRules input_rules_of(const Json& json, Words arguments) {
  refuse_other_keys(
      json, {"paths", "reread", "remove", "statement", "variable", "variable_options", "lines"});
  InputRules input{path_for(value_at<Strings>(json, "paths"), arguments),
                   value_at<bool>(json, "reread")};
  if (json.contains("remove")) input.remove.emplace(value_at<std::string>(json, "remove"));
  if (json.contains("statement"))
    input.statement.emplace("(" + value_at<std::string>(json, "statement") + ")");
  if (json.contains("variable"))
    input.variable.emplace("^(?:" + value_at<std::string>(json, "variable") + ")$");
  const auto options = value_at<Strings>(json, "variable_options");
  for (std::size_t i = 0; i + 2 < arguments.size(); ++i) {
    if (std::ranges::count(options, arguments[i]) > 0)
      input.variables.try_emplace(arguments[i + 1], arguments[i + 2]);
  }
  input.lines = patterns_at(json, {"name", "value", "default", "include", "end", "steps",
                                   "last_step", "new_start", "give_up"});
  return input;
}

/// The program's words, from its name on. A launcher or `env` may come before it.
std::optional<Words> find_program(const std::string& expression, Words command) {
  constexpr std::size_t most_words = 64;
  const Pattern program("^(?:" + expression + ") ");
  for (std::size_t first = 0; first < std::min(command.size(), most_words); ++first) {
    std::error_code ignored;
    const fs::file_status file = fs::status(command[first], ignored);
    const bool is_data =
        fs::is_directory(file) || (fs::exists(file) && access(command[first].c_str(), X_OK) != 0);
    // A name without a slash is looked up on the PATH, whatever this folder holds.
    if (first > 0 && is_data && command[first].find_first_of("/.") != std::string::npos) continue;
    std::string text = fs::path(command[first]).filename().native() + " ";
    for (std::size_t i = first + 1; i < std::min(command.size(), most_words); ++i)
      text += command[i] + " ";
    if (program.search(text)) return command.subspan(first);
  }
  return std::nullopt;
}

std::optional<ProgressRules> rules_in(const fs::path& file, Words command) {
  detail::FileVersion any;
  const Json json =
      Json::parse(detail::read_if_changed(file, most_program_file_bytes, any).value_or(""), nullptr,
                  true, true);
  if (!json.is_object() || value_at<Json>(json, "schema") != 1)
    throw std::runtime_error(R"(it needs "schema": 1, the only one that this rankbar reads)");
  if (!json.contains("command")) throw std::runtime_error(R"(it has no "command")");
  const auto arguments = find_program(value_at<std::string>(json, "command"), command);
  if (!arguments) return std::nullopt;

  refuse_other_keys(json,
                    {"schema", "name", "command", "unit", "lines", "column", "follow", "input"});
  ProgressRules rules{value_at<std::string>(json, "name", file.stem()),
                      value_at<std::string>(json, "unit", "steps"),
                      patterns_at(json, {"step", "time", "end", "run_end", "stopped"}),
                      value_at<std::string>(json, "column"),
                      path_for(value_at<Strings>(json, "follow"), *arguments)};
  if (rules.lines.empty() && rules.column.empty())
    throw std::runtime_error(R"(it has neither "lines" nor "column")");
  if (std::max(rules.name.size(), rules.unit.size()) > detail::limits::name_bytes)
    throw std::runtime_error("its name or unit is longer than 255 bytes");
  if (json.contains("input")) rules.input = input_rules_of(json.at("input"), *arguments);
  // A launcher may start the program in another folder, whose files are not the ones here.
  const Strings folder_options{"-wd", "-wdir", "--wdir", "-C", "-D", "--chdir"};
  const bool moves = std::ranges::any_of(
      command.first(command.size() - arguments->size()), [&](const std::string& word) {
        return std::ranges::count(folder_options, word.substr(0, word.find('='))) > 0;
      });
  if (moves) rules.input.reset();
  if (moves) rules.follow.clear();
  return rules;
}

}  // namespace

bool counts_lines(const ProgressRules& rules) {
  return std::ranges::any_of(
      rules.lines, [](const Pattern& one) { return one.regex().NumberOfCapturingGroups() == 0; });
}

std::optional<ProgressRules> rules_for(const Strings& command, const std::vector<fs::path>& folders,
                                       const std::function<void(const std::string&)>& warn) {
  for (const fs::path& folder : folders) {
    std::vector<fs::path> files = detail::entries_of(folder);
    std::ranges::sort(files);
    for (const fs::path& file : files) {
      try {
        if (file.extension() != ".json") continue;
        if (auto rules = rules_in(file, command)) return rules;
      } catch (const std::exception& error) {
        warn(detail::format_text(R"(the program file "{}" is ignored: {})", file.native(),
                                 error.what()));
      }
    }
  }
  return std::nullopt;
}

}  // namespace rankbar::cli
