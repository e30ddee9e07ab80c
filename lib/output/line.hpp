#pragma once

#include <string>
#include <string_view>

namespace rankbar::detail {

/// What a terminal can show.
struct TerminalFeatures {
  bool unicode = false;
  bool colour = false;
};

enum class TextStyle { plain, strong, faint, busy, good, warning, bad };

/// Columns that printable text takes.
int width_of(std::string_view text);

/// Printable text cut to `columns`, with a mark where something was left out.
std::string shortened(std::string_view text, int columns, TerminalFeatures features);

/// One line of a frame. Whatever is added, it never grows past its columns.
class Line {
 public:
  Line(int columns, TerminalFeatures features) : room_(columns), features_(features) {}

  Line& add(std::string_view printable_text, TextStyle style = TextStyle::plain);
  int room() const { return room_; }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  int room_;
  TerminalFeatures features_;
};

}  // namespace rankbar::detail
