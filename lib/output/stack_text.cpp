#include "output/stack_text.hpp"

#include <algorithm>

#include "os/format.hpp"
#include "status/stack_groups.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

std::string size_text(const StackGroup& group) {
  return format_text("{} rank{}", size_of(group), size_of(group) == 1 ? "" : "s");
}

std::string ranks_text(const StackGroup& group) {
  constexpr std::size_t longest = 48;
  std::string text;
  for (const auto& [first, last] : group.rank_ranges) {
    if (text.size() > longest) return text + ",...";
    text += format_text("{}{}", text.empty() ? "" : ",", first);
    if (last > first) text += format_text("-{}", last);
  }
  return text;
}

std::string frames_text(const StackGroup& group) {
  std::string text;
  for (const StackFrame& frame : group.frames) {
    text += (text.empty() ? "" : " < ") + frame.function;
    if (!frame.file.empty() && frame.line > 0)
      text += format_text(" ({}:{})", frame.file, frame.line);
  }
  if (!group.note.empty()) text += format_text("{}[{}]", text.empty() ? "" : " ", group.note);
  return printable(text);
}

}  // namespace

std::vector<std::string> stack_lines(const std::vector<StackGroup>& groups) {
  std::size_t size_width = 0;
  std::size_t ranks_width = 0;
  for (const StackGroup& group : groups) {
    size_width = std::max(size_width, size_text(group).size());
    ranks_width = std::max(ranks_width, ranks_text(group).size());
  }
  std::vector<std::string> lines;
  lines.reserve(groups.size());
  for (const StackGroup& group : groups) {
    lines.push_back(format_text("  {:<{}}  {:<{}}  {}", size_text(group), size_width,
                                ranks_text(group), ranks_width, frames_text(group)));
  }
  return lines;
}

}  // namespace rankbar::detail
