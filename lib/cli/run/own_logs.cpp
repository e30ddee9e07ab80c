#include "cli/run/own_logs.hpp"

#include <algorithm>

#include "cli/run/stdio_buffers.hpp"
#include "os/processes.hpp"
#include "outside/host_processes.hpp"

namespace rankbar::cli {

OwnLogs::OwnLogs(std::shared_ptr<Programs> programs, ReadingOptions options, const SharedPage& page)
    : programs_(std::move(programs)), options_(std::move(options)), page_(page) {
  for (const std::filesystem::path& path : files_written_by(getpid())) seen_.insert(path);
}

void OwnLogs::search(pid_t program) {
  constexpr std::size_t most_at_once = 16;
  constexpr std::size_t most_in_all = 4096;
  std::vector<pid_t> processes = detail::process_tree(program);
  // A program comes after the script or the launcher that has opened its log.
  std::ranges::reverse(processes);
  for (const pid_t process : processes) {
    for (const std::filesystem::path& path : files_written_by(process)) {
      if (found_.size() < most_at_once && seen_.size() < most_in_all && seen_.insert(path).second)
        found_.emplace_back(path, *this, invocation_of(process));
    }
  }
}

bool OwnLogs::read(Found& found) const try {
  found.log.read(found.invocation, true);
  found.log.read_unflushed(unflushed_in_file(page_, found.log.path()));
  const Progress progress = found.log.progress();
  if (!std::exchange(found.is_read, true) && found.log.times().born_at < started_at_ - 1)
    found.old = progress;
  if (found.old && (found.old->lines != progress.lines || progress.lines == 0)) found.old.reset();
  return progress.lines > 0 || found.log.size() < 1 << 20;
} catch (const std::runtime_error&) {
  return false;  // it is gone, or is no text
}

const LogFile* OwnLogs::read(pid_t program, double now, bool is_last) {
  const bool has_one = shown_ != nullptr && shown_->log.progress().ending == Ending::none;
  if (now >= next_search_ && !is_last) {
    const detail::Stopwatch cost{};
    search(program);
    next_search_ =
        now + std::max(std::clamp(now / 20, 0.2, has_one ? 30.0 : 5.0), 200 * cost.seconds());
  }
  if (now < next_read_ && !is_last) return nullptr;
  const detail::Stopwatch cost{};
  found_.remove_if([&](Found& one) {
    const bool has_ended = one.is_read && one.log.progress().ending != Ending::none;
    const bool is_over = (has_ended && &one != shown_) || !read(one);
    if (has_ended && is_over) seen_.erase(one.log.path());  // a later run may write it anew
    return is_over && &one != shown_;
  });
  // The files may be on a shared file system, so an older job looks less often.
  next_read_ = now + std::max(std::clamp(now / 100, 0.1, 5.0), 100 * cost.seconds());

  const auto worth_of = [&](const Found& one) {
    const Progress progress = one.is_read && !one.old ? one.log.progress() : Progress{};
    const bool is_active =
        progress.ending == Ending::none && detail::unix_time() - one.log.times().modified_at < 60;
    return std::tuple(progress.lines > 0, is_active, progress.end || progress.convergence.limit,
                      &one == shown_);
  };
  const auto best = std::ranges::max_element(found_, {}, worth_of);
  if (best != found_.end() && std::get<0>(worth_of(*best))) shown_ = &*best;
  return shown_ != nullptr ? &shown_->log : nullptr;
}

}  // namespace rankbar::cli
