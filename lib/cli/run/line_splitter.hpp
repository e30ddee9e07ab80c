#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

namespace rankbar::cli {

/// Cuts bytes into lines, which end in a newline or a carriage return. Its memory is bounded.
class LineSplitter {
 public:
  /// A longer line is passed over.
  static constexpr std::size_t longest_line = 64 << 10;

  explicit LineSplitter(std::function<void(std::string_view)> on_line)
      : on_line_(std::move(on_line)) {}

  void add(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto* end =
          std::ranges::find_if(bytes, [](char one) { return one == '\n' || one == '\r'; });
      const auto length = static_cast<std::size_t>(end - bytes.begin());
      if (line_.size() + length > longest_line) skip_line();
      if (!skipping_) line_ += bytes.substr(0, length);
      if (end == bytes.end()) return;
      end_line();
      bytes.remove_prefix(length + 1);
    }
  }
  /// For when the next bytes do not follow the last: nothing counts until the next line starts.
  void skip_line() {
    line_.clear();
    skipping_ = true;
  }
  void end_line() {
    if (!line_.empty()) on_line_(line_);
    line_.clear();
    skipping_ = false;
  }

 private:
  std::function<void(std::string_view)> on_line_;
  std::string line_;
  bool skipping_ = false;
};

}  // namespace rankbar::cli
