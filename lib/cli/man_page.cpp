#include "cli/man_page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include "os/format.hpp"

namespace rankbar::cli {
namespace {

/// The others are for the copies of this command that it starts on a job's nodes.
bool is_public(const CLI::Option* option) { return !option->get_group().empty(); }

std::vector<const CLI::App*> commands_of(const CLI::App& app) {
  return app.get_subcommands([](const CLI::App* /*command*/) { return true; });
}

std::vector<std::string> flags_of(const CLI::Option& option) {
  std::vector<std::string> flags;
  for (const std::string& name : option.get_snames()) flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flags.push_back("--" + name);
  return flags;
}

bool takes_value(const CLI::Option& option) { return option.get_expected_max() > 0; }

/// CLI11 puts them in the type's name, as in "TEXT:{a,b}".
std::vector<std::string> choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

std::string roff(const std::string& text) {
  std::string escaped = "\\&";
  for (const char character : text) {
    const bool is_special = character == '\\' || character == '-' || character == '\'';
    escaped += !is_special         ? std::string(1, character)
               : character == '\\' ? "\\e"
               : character == '-'  ? "\\-"
                                   : "\\(aq";
  }
  return escaped;
}

std::string options_in_roff(const CLI::App& command) {
  std::string text;
  for (const CLI::Option* option : command.get_options(is_public)) {
    if (option == command.get_help_ptr() && command.get_parent() != nullptr) continue;
    const std::vector<std::string> choices = choices_of(*option);
    std::string value = detail::format_text("{}", fmt::join(choices, "|"));
    if (choices.empty() && takes_value(*option))
      value = option->get_positional() ? option->get_name(true) : "value";
    text += detail::format_text(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                                roff(detail::format_text("{}", fmt::join(flags_of(*option), ", "))),
                                roff(value), roff(option->get_description()));
  }
  return text;
}

/// The branch of a `case` on the command's name.
std::string completion_branch(const CLI::App& command, const std::string& pattern) {
  std::vector<std::string> words;
  std::string values;
  for (const CLI::Option* option : command.get_options(is_public)) {
    const std::vector<std::string> flags = flags_of(*option);
    words.insert(words.end(), flags.begin(), flags.end());
    if (flags.empty() || !takes_value(*option)) continue;
    values += detail::format_text("        {}) words='{}' ;;\n", fmt::join(flags, " | "),
                                  fmt::join(choices_of(*option), " "));
  }
  std::vector<std::string> commands;
  for (const CLI::App* inner : commands_of(command)) commands.push_back(inner->get_name());
  return detail::format_text(
      "    {})\n      case $3 in\n{}"
      "        *) if [[ $2 == -* ]]; then words='{}'; else words='{}'; fi ;;\n"
      "      esac\n      ;;\n",
      pattern, values, fmt::join(words, " "), fmt::join(commands, " "));
}

}  // namespace

std::string man_page_of(const CLI::App& app, const std::string& version) {
  std::string page = detail::format_text(
      ".TH RANKBAR 1 \"\" \"rankbar {}\"\n.SH NAME\nrankbar \\- {}\n.SH SYNOPSIS\n"
      "\\fBrankbar\\fR \\fIcommand\\fR [\\fIoptions\\fR]\n.SH OPTIONS\n{}.SH COMMANDS\n",
      version, roff(app.get_description()), options_in_roff(app));
  for (const CLI::App* command : commands_of(app)) {
    page += detail::format_text(".SS rankbar {}\n{}\n{}", command->get_name(),
                                roff(command->get_description()), options_in_roff(*command));
    if (const std::string footer = command->get_footer(); !footer.empty())
      page += detail::format_text(".PP\n{}\n", roff(footer));
  }
  return page;
}

// With no match, bash completes the names of files.
std::string bash_completion_of(const CLI::App& app) {
  std::string branches;
  for (const CLI::App* command : commands_of(app))
    branches += completion_branch(*command, command->get_name());
  return detail::format_text(R"(# shellcheck shell=bash
_rankbar() {{
  local words='' before=("${{COMP_WORDS[@]:1:COMP_CWORD-1}}")
  COMPREPLY=()
  if [[ " ${{before[*]}} " == *" -- "* ]]; then
    [[ $3 != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
    return
  fi
  case ${{before[0]:-}} in
{}{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _rankbar rankbar
)",
                             branches, completion_branch(app, "*"));
}

}  // namespace rankbar::cli
