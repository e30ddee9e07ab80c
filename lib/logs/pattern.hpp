#pragma once

#include <re2/re2.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rankbar::cli {

/// A regular expression that matches bytes, in linear time.
class Pattern {
 public:
  /// The text of each group that took part in a match. The first one without a name is under "".
  using Groups = std::map<std::string_view, std::string_view>;

  /// Throws std::runtime_error, which quotes the expression and says what is wrong with it.
  explicit Pattern(const std::string& expression);

  std::optional<Groups> search(std::string_view text) const;
  const RE2& regex() const { return *regex_; }

 private:
  std::shared_ptr<const RE2> regex_;
};

}  // namespace rankbar::cli
