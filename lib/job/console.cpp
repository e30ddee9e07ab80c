#include "job/console.hpp"

#include <system_error>

#include "status/wording.hpp"
#include "system/clock.hpp"

namespace rankbar::detail {

void Console::warn(std::string_view topic, const std::string& text) noexcept try {
  {
    const std::lock_guard lock(mutex_);
    if (topics_.contains(topic)) return;
    topics_.emplace(topic);
  }
  worker_.post([to = surface_.standard_error,
                line = log_line(unix_time(), surface_.utc_offset, job_name_, printable(text))] {
    try {
      to->write(line);
    } catch (const std::system_error&) {
      // There is nowhere else to say it.
    }
  });
} catch (const std::bad_alloc&) {
  // Nor is there any way to.
}

}  // namespace rankbar::detail
