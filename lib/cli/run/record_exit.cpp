#include "cli/run/record_exit.hpp"

#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/replace_file.hpp"
#include "status/reading.hpp"
#include "status/validity.hpp"

namespace rankbar::cli {

void record_exit(const std::filesystem::path& status_file, std::optional<int> exit_code) try {
  using namespace detail;
  const auto read = [&] {
    FileVersion any;
    return status_from_json(read_if_changed(status_file, most_status_bytes, any).value_or(""));
  };
  const auto updated = [&] {
    Status status = read();
    if (!status.exit_code && exit_code != 0) {
      status.state = State::failed;
      mark_stale(status);
    }
    if (!status.exit_code) status.exit_code = exit_code;
    return to_json(status) + "\n";
  };
  // When this rank exits, the launcher may kill the one that is writing, so it waits for that one.
  constexpr double longest_wait = 0.3;
  Wakeup no_wakeup;
  for (const Stopwatch waited{}; exit_code && !read().exit_code; no_wakeup.sleep(0.02)) {
    if (try_update_file(status_file, updated) || waited.seconds() > longest_wait) return;
  }
} catch (const std::runtime_error&) {
  // The file may be on rank 0's host alone. The shared directory has the exit code too.
}

}  // namespace rankbar::cli
