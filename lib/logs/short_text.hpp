#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace rankbar::cli {

/// The start of a text. Unlike a string, it can be copied and stored as plain bytes.
template <std::size_t Capacity>
class ShortText {
 public:
  ShortText() = default;
  explicit ShortText(std::string_view text) : size_(text.copy(bytes_.data(), Capacity)) {}

  std::string_view view() const { return {bytes_.data(), size_}; }
  bool operator==(const ShortText&) const = default;

 private:
  std::array<char, Capacity> bytes_{};
  std::size_t size_ = 0;
};

}  // namespace rankbar::cli
