#include "logs/pattern.hpp"

#include <stdexcept>
#include "os/format.hpp"

namespace rankbar::cli {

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
}

std::optional<Pattern::Groups> Pattern::search(std::string_view text) const {
  const re2::StringPiece whole(text.data(), text.size());
  if (!RE2::PartialMatch(whole, *regex_)) return std::nullopt;  // far quicker without groups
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
