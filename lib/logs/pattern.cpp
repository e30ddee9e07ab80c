#include "logs/pattern.hpp"

#include <cctype>
#include <stdexcept>
#include "os/format.hpp"

namespace rankbar::cli {
namespace {

/// Whether a digit stands in it for itself, and not in 0-9 or in a count such as {2,3}.
bool names_a_digit(std::string expression) {
  static const RE2 harmless(
      R"(((?:^|[^\\])(?:\\\\)*)(?:\[\^?(?:\\.|[^\]\\0-9])*0-9|\{\d+(?:,\d*)?\}))");
  while (expression.find("\\Q") == std::string::npos &&
         expression.find("\\x") == std::string::npos &&
         RE2::Replace(&expression, harmless, "\\1")) {
  }
  return expression.find_first_of("0123456789") != std::string::npos;
}

/// The longest run of plain characters that is neither optional nor one of several alternatives.
/// It reads from `at` to the end of the group that it is in.
std::string required_text(std::string_view expression, std::size_t& at) {  // NOLINT(*-recursion)
  const auto next_is = [&](std::string_view any) {
    return at < expression.size() && any.find(expression[at]) != std::string_view::npos;
  };
  const auto skip_past = [&](std::string_view ends) {
    while (at < expression.size() && !next_is(ends)) at += expression[at] == '\\' ? 2U : 1U;
    ++at;
  };
  std::string longest;
  std::string run;
  bool has_alternatives = false;
  while (at < expression.size() && !next_is(")")) {
    std::string plain(1, expression[at++]);
    std::string of_group;
    if (plain == "\\") {
      plain = expression.substr(at++, 1);
      if (std::isalnum(static_cast<unsigned char>(plain[0])) != 0) plain.clear();
    } else if (std::string_view("([{|.^$?*+").find(plain) != std::string_view::npos) {
      has_alternatives = has_alternatives || plain == "|";
      if (plain == "(" && next_is("?")) skip_past(":>");
      if (plain == "(") of_group = required_text(expression, at);
      if (plain == "[" && next_is("^")) ++at;
      if (plain == "[" && next_is("]")) ++at;
      if (plain == "[" || plain == "{") skip_past(plain == "[" ? "]" : "}");
      plain.clear();
    }
    const bool is_optional = next_is("?*{");
    if (plain.empty() || is_optional) run.clear();
    if (!is_optional) run += plain;
    if (run.size() > longest.size()) longest = run;
    if (!is_optional && of_group.size() > longest.size()) longest = of_group;
  }
  ++at;
  return has_alternatives ? "" : longest;
}

}  // namespace

Pattern::Pattern(const std::string& expression) {
  RE2::Options options;
  options.set_log_errors(false);
  options.set_encoding(RE2::Options::EncodingLatin1);  // any bytes match, in whatever encoding
  options.set_max_mem(512 << 10);
  regex_ = std::make_shared<const RE2>(expression, options);
  if (!regex_->ok()) {
    throw std::runtime_error(
        detail::format_text("'{}' is not a regular expression that RE2 takes: {}",
                            expression.substr(0, 200), regex_->error().substr(0, 200)));
  }
  tells_digits_apart_ = names_a_digit(expression);
  // Flags, named classes and escapes of several characters are left to RE2.
  static const RE2 intricate(R"(\(\?[^:P]|\[:|\\[0-9xpPQ])");
  if (std::size_t at = 0; !RE2::PartialMatch(expression, intricate))
    literal_ = required_text(expression, at);
}

std::optional<Pattern::Groups> Pattern::search(std::string_view text) const {
  const re2::StringPiece whole(text.data(), text.size());
  // Both tests are far quicker than finding the groups.
  if (text.find(literal_) == std::string_view::npos || !RE2::PartialMatch(whole, *regex_))
    return std::nullopt;
  std::vector<re2::StringPiece> found(1 +
                                      static_cast<std::size_t>(regex_->NumberOfCapturingGroups()));
  regex_->Match(whole, 0, whole.size(), RE2::UNANCHORED, found.data(),
                static_cast<int>(found.size()));
  Groups groups;
  const std::map<int, std::string>& names = regex_->CapturingGroupNames();
  for (std::size_t i = 1; i < found.size(); ++i) {
    const auto name = names.find(static_cast<int>(i));
    if (found[i].data() == nullptr) continue;
    groups.try_emplace(name == names.end() ? std::string_view("") : name->second, found[i].data(),
                       found[i].size());
  }
  return groups;
}

}  // namespace rankbar::cli
