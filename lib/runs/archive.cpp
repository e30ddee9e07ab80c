#include "runs/archive.hpp"

#include <algorithm>
#include <map>

#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/format.hpp"
#include "os/replace_file.hpp"
#include "output/output.hpp"
#include "runs/folders.hpp"
#include "status/reading.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t runs_kept_whole = 100;

std::string archive_name_of(const Status& status) {
  return archive_name(status.task ? std::optional(status.task->id) : std::nullopt);
}

std::string archived_line(Status status) {
  constexpr std::ptrdiff_t most_bars = 16;
  if (!is_last(status)) status.state = State::stale;
  mark_stale(status);
  status.hardware.clear();
  status.bars.erase(status.bars.begin(),
                    status.bars.end() - std::min(std::ssize(status.bars), most_bars));
  return to_json(status) + "\n";
}

/// Returns false if another run is adding to it. The oldest lines make room.
bool add_to_archive(const fs::path& archive, const std::string& lines) {
  constexpr double longest_update = 60;
  remove_abandoned_update(archive, time_in(archive.parent_path()) - longest_update);
  return try_update_file(archive, [&] {
    FileVersion any;
    std::string all =
        (modified_at(archive) > 0 ? read_if_changed(archive, most_archive_bytes, any).value_or("")
                                  : "") +
        lines;
    if (all.size() > most_archive_bytes)
      all.erase(0, all.find('\n', all.size() - most_archive_bytes) + 1);
    return all;
  });
}

}  // namespace

std::string archive_name(std::optional<std::int64_t> task) {
  return format_text("{}{}", task.value_or(0) / runs_kept_whole, archive_suffix);
}

void archive_own_run(const fs::path& run, const Status& last) {
  // Ranks that have had no handshake find the folder of their next run by counting those before it.
  const bool is_counted = run.has_extension();
  if (!last.task || last.task->tasks <= runs_kept_whole || is_counted) return;
  constexpr double longest_wait = 0.5;
  for (const Stopwatch waited{}; waited.seconds() < longest_wait; Wakeup().sleep(0.01)) {
    if (add_to_archive(run.parent_path() / archive_name_of(last), archived_line(last)))
      return remove_run(run);
  }
}

void archive_other_runs(const fs::path& job, const Status& own) {
  constexpr double between_sweeps = 30;
  constexpr double week = 7 * 86400;
  const fs::path stamp = job / sweep_stamp_name;
  const std::vector<fs::path> entries = entries_of(job);
  if (entries.size() < 2) return;
  const double now = time_in(job);
  if (now - modified_at(stamp) < between_sweeps) return;
  const bool is_large_array = own.task && own.task->tasks > runs_kept_whole;
  if (is_large_array || std::ssize(entries) > runs_kept_whole) replace_private_file(stamp, "1\n");

  std::multimap<double, fs::path> by_age;
  for (const fs::path& run : entries) {
    if (is_own_folder(run)) by_age.emplace(now - modified_at(run), run);
  }
  std::map<std::string, std::pair<std::string, std::vector<fs::path>>> additions;
  std::int64_t newer = 0;
  for (const auto& [age, run] : by_age) {
    const bool is_surplus = is_large_array || ++newer > runs_kept_whole;
    if (age < (is_surplus ? between_sweeps : week)) continue;
    try {
      FileVersion any;
      const Status status =
          status_from_json(read_if_changed(run / status_name, most_status_bytes, any).value_or(""));
      // One that has not ended may be suspended, and the files of a failed one may still tell more.
      if (status.state != State::done && age < (is_last(status) ? 600 : 86400)) continue;
      auto& [lines, runs] = additions[archive_name_of(status)];
      lines.insert(0, archived_line(status));
      runs.push_back(run);
    } catch (const std::runtime_error&) {
      if (age > week) remove_run(run);
    }
  }
  for (const auto& [name, added] : additions) {
    if (add_to_archive(job / name, added.first)) std::ranges::for_each(added.second, remove_run);
  }
}

}  // namespace rankbar::detail
