#include "cli/run/record_exit.hpp"

#include "status/claims.hpp"
#include "status/reading.hpp"
#include "system/file.hpp"

namespace rankbar::cli {

void record_exit(const std::filesystem::path& status_file, std::optional<int> exit_code) try {
  using namespace detail;
  FileVersion any;
  Status status =
      status_from_json(read_if_changed(status_file, most_status_bytes, any).value_or(""));
  if (!exit_code || status.exit_code) return;
  status.exit_code = exit_code;
  if (*exit_code != 0) {
    status.state = State::failed;
    mark_stale(status);
  }
  replace_file(status_file, to_json(status) + "\n");
} catch (const std::runtime_error&) {
  // The file may be on rank 0's host alone. The shared directory has the exit code too.
}

}  // namespace rankbar::cli
