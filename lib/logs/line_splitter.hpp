#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

namespace rankbar::cli {

/// Cuts bytes into lines, which end in a newline or a carriage return. Its memory is bounded.
class LineSplitter {
 public:
  using OnLine = std::function<void(std::string_view)>;
  /// A longer line is passed over.
  static constexpr std::size_t longest_line = 64 << 10;

  explicit LineSplitter(OnLine on_line) : on_line_(std::move(on_line)) {}
  /// One that goes on where `other` stands.
  LineSplitter(const LineSplitter& other, OnLine on_line)
      : on_line_(std::move(on_line)), line_(other.line_), skipping_(other.skipping_) {}

  void add(std::string_view bytes) {
    // Each of the two is searched for only once it has been passed.
    std::size_t newline = bytes.find('\n');
    std::size_t carriage_return = bytes.find('\r');
    for (std::size_t start = 0;;) {
      const std::size_t end = std::min(newline, carriage_return);
      if (end == std::string_view::npos) return keep(bytes.substr(start));
      const std::string_view part = bytes.substr(start, end - start);
      if (skipping_ || !line_.empty()) {
        keep(part);
        end_line();
      } else if (!part.empty() && part.size() <= longest_line) {
        on_line_(part);
      }
      start = end + 1;
      (end == newline ? newline : carriage_return) = bytes.find(bytes[end], start);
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
  void keep(std::string_view part) {
    if (line_.size() + part.size() > longest_line) skip_line();
    if (!skipping_) line_ += part;
  }

  OnLine on_line_;
  std::string line_;  // its start, from earlier bytes
  bool skipping_ = false;
};

}  // namespace rankbar::cli
