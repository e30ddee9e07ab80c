#include "logs/find_input.hpp"

#include <algorithm>
#include <sstream>

#include "logs/followed_files.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;

std::string without_spaces(std::string text) {
  std::erase_if(text, [](char one) { return one == ' ' || one == '\t' || one == '\r'; });
  return text;
}

/// LAMMPS repeats each command in its log as it reads it, up to an `echo` that turns that off.
bool may_be_echoed_in(const fs::path& input, const std::string& log) try {
  std::istringstream lines(read_input(input));
  for (std::string line; std::getline(lines, line);) {
    line = without_spaces(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (log.find(line) == std::string::npos) return false;
    for (const char* last : {"echo", "run", "minimize", "log", "jump", "include", "if", "read_"}) {
      if (line.starts_with(last)) return true;
    }
  }
  return true;
} catch (const std::runtime_error&) {
  return false;
}

/// Keeps the files that meet the condition, unless none does.
template <class Condition>
void prefer(std::vector<fs::path>& files, Condition condition) {
  if (std::ranges::any_of(files, condition)) std::erase_if(files, std::not_fn(condition));
}

void keep_likely_inputs(std::vector<fs::path>& files, const Invocation& invocation,
                        std::string_view start_of_log) {
  constexpr std::size_t most_candidates = 32;
  prefer(files, [&](const fs::path& file) {
    return RE2::PartialMatch(
        invocation.script,
        R"([\s/<='"])" + RE2::QuoteMeta(file.filename().native()) + R"(([\s'";]|$))");
  });
  if (files.size() > most_candidates) files.clear();
  const std::string log = without_spaces(std::string(start_of_log));
  const bool has_echo = std::ranges::any_of(
      std::array{"\nunits", "\natom_style", "\nvariable", "\nread_", "\necho", "\ninclude",
                 "\ndimension"},
      [&](const char* command) { return log.find(command) != std::string::npos; });
  if (has_echo)
    std::erase_if(files, [&](const fs::path& file) { return !may_be_echoed_in(file, log); });
}

/// From the first of the paths that leads to any. Where the arguments are known, they must name a
/// file that a glob finds.
std::vector<fs::path> files_at(const detail::Strings& paths, const Invocation& invocation) {
  for (const std::string& path : invocation.folder.empty() ? detail::Strings{} : paths) {
    if (path == "/dev/stdin" && invocation.standard_input.empty()) continue;
    std::vector<fs::path> files{
        invocation.folder / (path == "/dev/stdin" ? invocation.standard_input : fs::path(path))};
    if (path.find('*') != std::string::npos) {
      std::string folder = invocation.folder;
      RE2::GlobalReplace(&folder, R"([][*?{}\\])", R"(\\\0)");
      files = paths_matching(fs::path(folder) / path);
      std::ranges::sort(files);
      files.erase(std::unique(files.begin(), files.end()), files.end());
      std::erase_if(files, [&](const fs::path& file) {
        return !invocation.arguments.empty() &&
               std::ranges::none_of(invocation.arguments, [&](const std::string& word) {
                 return (invocation.folder / word).lexically_normal() == file.lexically_normal();
               });
      });
    }
    if (!files.empty() && detail::modified_at(files[0]) > 0) return files;
  }
  return {};
}

}  // namespace

detail::Strings completed(const detail::Strings& paths, const Invocation& invocation,
                          const ProgressReader* run) {
  detail::Strings arguments = invocation.arguments;
  if (run != nullptr && !run->state().input.view().empty())
    arguments.insert(arguments.begin(), {"input", std::string(run->state().input.view())});
  if (run != nullptr && run->plan() != nullptr) {
    for (const auto& [name, value] : run->plan()->variables)
      arguments.insert(arguments.end(), {name, value});
  }
  detail::Strings whole;
  for (const std::string& path : paths) {
    if (auto one = with_argument(path, arguments)) whole.push_back(*std::move(one));
  }
  return whole;
}

std::shared_ptr<const InputPlan> find_plan(const ProgressReader& run, const Invocation& invocation,
                                           std::string_view start_of_log, double unchanged_since) {
  const std::optional<InputRules>& rules = run.rules().input;
  if (!rules) return nullptr;
  std::vector<fs::path> files = files_at(completed(rules->paths, invocation, &run), invocation);
  if (invocation.arguments.empty()) keep_likely_inputs(files, invocation, start_of_log);
  std::shared_ptr<const InputPlan> found;
  for (const fs::path& file : files) {
    InputPlan plan = read_plan(*rules, file, invocation.folder, invocation.arguments);
    if (rules->is_lammps && plan.runs.empty()) continue;  // a part of an input
    const auto length_of = [](const InputPlan& one) {
      return std::tuple(one.runs.size(), one.steps_from(0, 0), one.facts[Group::end],
                        one.facts[Group::end_step], one.facts[Group::limit]);
    };
    if (detail::modified_at(file) > unchanged_since ||
        (found && length_of(*found) != length_of(plan)))
      return nullptr;
    found = std::make_shared<const InputPlan>(std::move(plan));
  }
  return found;
}

}  // namespace rankbar::cli
