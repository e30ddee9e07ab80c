#include "cli/run/record_exit.hpp"

#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/replace_file.hpp"
#include "os/worker.hpp"
#include "runs/folders.hpp"
#include "status/reading.hpp"
#include "status/validity.hpp"

namespace rankbar::cli {

namespace {

Status read_status(const std::filesystem::path& file) {
  using namespace detail;
  FileVersion any;
  return status_from_json(read_if_changed(file, most_status_bytes, any).value_or(""));
}

bool lacks_exit_code(const std::filesystem::path& file) try {
  return !read_status(file).exit_code;
} catch (const std::runtime_error&) {
  return true;  // rank 0 has not written it yet, or this host cannot see it
}

}  // namespace

void wait_until_exit_is_published(const std::filesystem::path& run_folder) {
  if (run_folder.empty()) return;
  constexpr double longest_wait = 1;
  // The folder may be on a file server that does not answer.
  detail::Worker worker(detail::Worker::Runs::only_on_a_thread);
  worker.post([file = run_folder / detail::status_name] {
    for (const detail::Stopwatch waited{};
         waited.seconds() < longest_wait && lacks_exit_code(file);)
      detail::Wakeup().sleep(0.02);
  });
  worker.drain(longest_wait);
}

void record_exit(const std::filesystem::path& status_file, std::optional<int> exit_code) try {
  using namespace detail;
  const auto is_outdated = [&](const Status& status) {
    return !status.exit_code || (exit_code != 0 && status.state == State::running);
  };
  const auto updated = [&] {
    Status status = read_status(status_file);
    if (exit_code != 0 && is_outdated(status)) {
      status.state = State::failed;
      mark_stale(status);
    }
    if (!status.exit_code) status.exit_code = exit_code;
    return to_json(status) + "\n";
  };
  // When this rank exits, the launcher may kill the one that is writing, so it waits for that one.
  constexpr double longest_wait = 0.3;
  Wakeup no_wakeup;
  for (const Stopwatch waited{}; exit_code && is_outdated(read_status(status_file));
       no_wakeup.sleep(0.02)) {
    if (try_update_file(status_file, updated) || waited.seconds() > longest_wait) return;
  }
} catch (const std::runtime_error&) {
  // The file may be on rank 0's host alone. The shared directory has the exit code too.
}

}  // namespace rankbar::cli
