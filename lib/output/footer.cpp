#include "output/footer.hpp"

#include <algorithm>

#include "os/format.hpp"
#include "os/thread.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {
namespace {

// Resetting the scroll region moves the cursor, so it is saved (ESC 7) and restored (ESC 8). All
// below the cursor is the footer, wherever a resize has moved it. Erasing starts at the second
// column, since tmux copies the screen to its history on an erase from the top left corner.
constexpr std::string_view erase_footer = "\0337\033[r\0338\033[K\033[C\033[J\0338";

}  // namespace

WindowSize Footer::size() const {
  const WindowSize size = terminal_.size();
  return size == WindowSize{} ? WindowSize{80, 24} : size;  // as terminals assume
}

bool Footer::wait_for_resize(double time_between_frames) {
  const double longest_wait = std::clamp(time_between_frames, 0.2, longest_default_interval) - 0.01;
  constexpr double printing_lasts = 2;
  Wakeup nap;
  const double start = clock_.seconds();
  if (height_ == 0 || start - others_wrote_at_ > printing_lasts) return false;
  for (; clock_.seconds() - start < longest_wait; nap.sleep(0.002)) {
    if (size() != drawn_in_) return true;
    if (terminal_.was_written_to()) others_wrote_at_ = clock_.seconds();
  }
  return false;
}

std::optional<WindowSize> Footer::room() {
  window_ = size();
  if (window_.rows < 3 || !terminal_.in_foreground() || !terminal_.try_lock()) {
    release();
    return std::nullopt;
  }
  // Some terminals scroll as soon as their last column is written.
  return WindowSize{window_.columns - 1, std::clamp(window_.rows / 2, 1, 16)};
}

void Footer::draw(const std::vector<std::string>& lines) {
  if (lines.empty() && height_ == 0) return;
  if (!guard_) guard_ = terminal_.guard(std::string(erase_footer));
  const int height = static_cast<int>(lines.size());
  const int above = window_.rows - height;

  // Every frame reserves its rows again, in one write, and so recovers from a resize, a reset or a
  // guard that fired late. ESC D is a line feed that keeps the column of a half-written line.
  std::string bytes;
  if (terminal_.was_written_to()) others_wrote_at_ = clock_.seconds();
  if (window_ != drawn_in_ || height != height_) {
    bytes = erase_footer;
    // Any line that was printed since the resize may hold pieces of the last frame, so all lines
    // are scrolled off the screen.
    if (height_ > 0 && window_ != drawn_in_ && clock_.seconds() - others_wrote_at_ < 0.3) {
      for (int i = 0; i < window_.rows; ++i) bytes += "\033D";
      bytes += format_text("\033[{}A", window_.rows - 1);
    }
  } else {
    bytes = "\0337\033[r\0338";
  }
  for (int i = 0; i < height; ++i) bytes += "\033D";
  if (height > 0) bytes += format_text("\033[{}A\0337\033[1;{}r\033[m\033[?7l", height, above);
  for (int i = 0; i < height; ++i) {
    bytes += format_text("\033[{};1H{}\033[K", above + 1 + i, lines[static_cast<std::size_t>(i)]);
  }
  if (height > 0) bytes += "\033[?7h\0338";
  terminal_.write(bytes);
  terminal_.was_written_to();
  height_ = height;
  drawn_in_ = window_;
}

void Footer::release() {
  if (height_ > 0) terminal_.write(erase_footer);
  height_ = 0;
  if (const File guard = std::move(guard_)) guard.write("\n");
  terminal_.unlock();
}

}  // namespace rankbar::detail
