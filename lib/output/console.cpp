#include "output/console.hpp"

#include <system_error>

#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/thread_state.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

void Console::warn_of_fault(const std::exception& error) noexcept {
  warn("fault", format_text("{}; progress may be out of date", error.what()));
}

void Console::warn_of_no_thread(int rank) noexcept {
  warn("thread", "cannot start a thread on rank " + std::to_string(rank) +
                     "; check `ulimit -u`. Counts stay exact, but it reports only while it counts, "
                     "and cannot tell of a stall");
}

void Console::warn(std::string_view topic, const std::string& text) noexcept try {
  const ThreadStateGuard guard;
  {
    const std::lock_guard lock(mutex_);
    if (topics_.contains(topic)) return;
    topics_.emplace(topic);
  }
  worker_.post([to = stderr_info_,
                line = log_line(unix_time(), stderr_info_.utc_offset, job_name_, printable(text))] {
    try {
      to.write_line(line);
    } catch (const std::system_error&) {
      // There is nowhere else to say it.
    }
  });
} catch (const std::bad_alloc&) {
  // Nor is there any way to.
}

}  // namespace rankbar::detail
