#include "output/screen.hpp"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "os/process.hpp"

namespace rankbar::detail {
namespace {

bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    if (const auto locale = variable(name)) {
      return std::ranges::any_of(std::array{"UTF-8", "utf-8", "UTF8", "utf8"}, [&](auto* word) {
        return locale->find(word) != std::string::npos;
      });
    }
  }
  return false;
}

}  // namespace

StderrInfo StderrInfo::from_environment() {
  const bool dumb = variable("TERM") == "dumb";
  return {std::make_shared<const File>(detail::standard_error()),
          {.unicode = locale_is_utf8(), .colour = !dumb && !variable("NO_COLOR")},
          dumb,
          detail::utc_offset()};
}

bool Screen::draw_footer(const Status& status) try {
  if (!std::exchange(searched_, true) && display_ != Display::log && !stderr_info_.dumb) {
    if (auto terminal = Terminal::find(*stderr_info_.standard_error))
      footer_.emplace(std::move(*terminal));
  }
  if (!footer_) return false;
  if (is_last(status)) {
    footer_->release();
    return true;
  }
  const auto room = footer_->room();
  if (room) footer_->draw(frame_.draw(status, *room));
  return room.has_value();
} catch (const std::system_error&) {
  footer_.reset();  // the terminal is gone, or cannot be guarded; the log may still work
  return false;
}

/// For a live bar that was asked for where no terminal can be reached, as through ssh or a pipe.
void Screen::draw_in_place(const Status& status) {
  constexpr int columns = 79;
  const std::vector<std::string> lines = frame_.draw(status, {columns, 1});
  if (lines.empty()) return;
  stderr_info_.standard_error->write("\r" + std::string(columns, ' ') + "\r" + lines[0]);
  line_is_open_ = true;
}

void Screen::print(const std::vector<std::string>& lines, const Status& status) {
  if (!lines.empty() && std::exchange(line_is_open_, false))
    stderr_info_.standard_error->write("\n");
  // One write for each line, so that no other writer's bytes land inside it.
  for (const std::string& line : lines) {
    stderr_info_.write_line(log_line(status.time, stderr_info_.utc_offset, status.name, line));
  }
}

void Screen::hand_over(const Status& status) {
  if (!*stderr_info_.standard_error) return;
  if (footer_) footer_->release();
  print(log_.unlogged_ends(status), status);
}

void Screen::show(const Status& status) {
  if (!*stderr_info_.standard_error) return;
  const bool live = draw_footer(status);
  print(log_.alerts(status), status);
  if (is_last(status)) return print(log_.summary(status), status);
  const bool in_place = !live && !footer_ && display_ == Display::live;
  if (in_place) draw_in_place(status);
  const bool logs = !live && !in_place;
  const std::vector<std::string> lines = logs ? log_.progress(status) : std::vector<std::string>{};
  print(lines, status);
  stderr_info_.refresh_schedule->next_at =
      status.time + (logs ? log_.time_to_next_line(status) : 0);
  if (!logs || !lines.empty()) ++stderr_info_.refresh_schedule->shown;
  const double since_last_frame = status.time - std::exchange(shown_at_, status.time);
  if (live && footer_ && footer_->wait_for_resize(since_last_frame)) draw_footer(status);
}

}  // namespace rankbar::detail
