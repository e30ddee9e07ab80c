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
  /// A text that every match holds, and that is far quicker to look for. It may be empty.
  const std::string& literal() const { return literal_; }
  /// Whether it may match a line, and not one that differs only in its digits.
  bool tells_digits_apart() const { return tells_digits_apart_; }

 private:
  std::shared_ptr<const RE2> regex_;
  std::string literal_;
  bool tells_digits_apart_ = false;
};

}  // namespace rankbar::cli
