#include "runs/read_runs.hpp"

#include <fcntl.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "link/update_table.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/process.hpp"
#include "os/processes.hpp"
#include "output/output.hpp"
#include "runs/archive.hpp"
#include "runs/folders.hpp"
#include "runs/last_updates.hpp"
#include "runs/run_series.hpp"
#include "status/reading.hpp"
#include "status/status_builder.hpp"
#include "status/summary.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

/// A job whose rank 0 has stopped writing is not over while rank 1 says so, unless rank 1 has ended
/// it.
void add_word_of_rank_1(Run& run, const fs::path& folder, double now) try {
  const Run stand_in = read_status_file(folder / stand_in_name, now);
  const bool has_aborted = stand_in.status.exit_code == abort_exit_code;
  if (!has_aborted && (is_last(stand_in.status) || stand_in.written_at <= run.written_at)) return;
  Status& status = run.status;
  status.alerts = stand_in.status.alerts;
  status.cause.clear();
  mark_stale(status);
  if (!has_aborted) return keep_running(status);
  status.state = State::failed;
  status.exit_code = abort_exit_code;
  status.time_left = status.time_to_stop = std::nullopt;
} catch (const std::runtime_error&) {
  return;  // rank 1 may have just removed it
}

/// Residuals do not travel in updates.
void keep_what_rank_0_knew(const Status& published, Status& status) {
  for (BarStatus& bar : status.bars) {
    const auto known = std::ranges::find(published.bars, bar.name, &BarStatus::name);
    if (known != published.bars.end() && (known->target || known->limit)) bar = *known;
  }
  std::ranges::copy_if(published.alerts, std::back_inserter(status.alerts), [](const Alert& alert) {
    return alert.kind == name_of(AlertKind::diverged);
  });
}

/// Adds the ranks that have ended after rank 0, or before it has started. Its last Status, if there
/// is one, gives what their updates do not hold. Nothing if they change nothing.
std::optional<Run> with_last_updates(const fs::path& folder, double now,
                                     const std::optional<Run>& published, Problems& problems) {
  LastUpdates left = read_last_updates(folder);
  if (!left.problem.empty()) problems.insert(left.problem);
  if (left.of_ranks.empty() || (left.of_rank_0.empty() && RunSeries::has_rank_0(folder)))
    return std::nullopt;
  Run run = published.value_or(Run{});
  Status& status = run.status;
  if (!published) status.ranks = left.ranks;
  Labels labels;
  RankLocations locations;
  UpdateTable table(status.ranks, labels, locations);
  const auto closed_after = [&](std::vector<Update>& updates) {
    for (Update& update : updates) table.put(std::move(update), now);
    table.merge_changes(nullptr);
    return job_in(table.view(now, never, nullptr, 0).merged).counts.closed;
  };
  const Count known_to_rank_0 = closed_after(left.of_rank_0);
  if (closed_after(left.of_ranks) == known_to_rank_0) return std::nullopt;
  const UpdateTable::View view = table.view(now, never, nullptr, 0);
  // Processes that never opened a bar leave an update only so that rank 0 does not wait for them.
  if (!published && view.merged.of<BarRecord>().empty()) return std::nullopt;

  status.state = State::running;
  status =
      StatusBuilder().build(status, {view, labels, locations, with_hidden_bars({}, view.merged, 0)},
                            StatusBuilder::Mode::once);
  status.alerts.clear();
  if (published) keep_what_rank_0_knew(published->status, status);
  // `rankbar run` hides its own bar once the program turns out to have some.
  std::erase_if(status.bars, [&](const BarStatus& bar) {
    return published && bar.unit == mpi_calls_unit && bar.state != State::running &&
           bar.state != State::failed &&
           std::ranges::count(published->status.bars, bar.name, &BarStatus::name) == 0;
  });
  const double later = std::max(0.0, modified_at(folder / last_updates_name) - run.written_at);
  run.written_at += later;
  status.time = published ? status.time + later : run.written_at;
  if (published) status.elapsed += later;
  for (const BarStatus& bar : status.bars) status.elapsed = std::max(status.elapsed, bar.elapsed);
  if (!published && known_to_rank_0 == 0 && now - run.written_at < RunSeries::open_for) {
    status.state = State::idle;  // rank 0 may yet come
  } else {
    mark_stale(status);
    const int absent = published && published->status.state == State::done ? view.unheard : 0;
    status.state = final_state(job_in(view.merged), status.bars, status.ranks - absent);
    status.time_left = status.time_to_stop = std::nullopt;
  }
  return run;
}

void add_archived_runs(const fs::path& archive, double now, std::vector<Run>& runs,
                       Problems& problems) try {
  const auto identity_of = [](const Status& status) {
    return std::tuple(status.host, status.pid, std::round(status.time - status.elapsed));
  };
  FileVersion any;
  std::istringstream lines(read_if_changed(archive, most_archive_bytes, any).value_or(""));
  const auto in_folders =
      std::ranges::find_if(
          runs, [](const Run& run) { return run.folder.extension() == archive_suffix; }) -
      runs.begin();
  std::set<decltype(identity_of({}))> known;
  for (const Run& run : std::span(runs).first(static_cast<std::size_t>(in_folders)))
    known.insert(identity_of(run.status));
  for (std::string line; std::getline(lines, line);) {
    Status status = status_from_json(line);
    if (known.contains(identity_of(status))) continue;
    const FileVersion written{.modified_at = status.time};
    runs.push_back(as_it_stands(std::move(status), written, now));
    runs.back().folder = archive;
  }
} catch (const TransientError&) {
  throw;
} catch (const std::runtime_error& error) {
  problems.insert(format_text(R"("{}" {})", archive.native(), error.what()));
}

std::optional<Run> read_run(const fs::path& folder, double now, Problems& problems) {
  const std::vector<fs::path> files = all_entries_of(folder);
  std::optional<Run> run;
  try {
    const fs::path path = folder / status_name;
    if (std::ranges::count(files, path) > 0) run = read_status_file(path, now);
  } catch (const TransientError&) {
    throw;
  } catch (const std::runtime_error& error) {
    problems.insert(error.what());
  }
  const auto has = [&](std::string_view name) {
    return std::ranges::count(files, folder / name) > 0;
  };
  if (run && has(stand_in_name)) add_word_of_rank_1(*run, folder, now);
  // The updates of a job that was aborted end before its last Status, which says why.
  if (!has(last_updates_name) ||
      (run && (!is_last(run->status) || run->status.exit_code == abort_exit_code)))
    return run;
  const std::optional<Run> with_more_ranks = with_last_updates(folder, now, run, problems);
  return with_more_ranks ? with_more_ranks : run;
}

}  // namespace

Run as_it_stands(Status written, const FileVersion& version, double now) {
  const double written_at =
      version.modified_at > 0 ? version.modified_at : written.time;  // a pipe has no time
  Run run{std::move(written), written_at};
  Status& status = run.status;
  if (const auto left = status.time_to_stop ? status.time_to_stop : status.time_left)
    run.usable_time = status.elapsed + *left;
  const double quiet = std::max(0.0, now - run.written_at);
  // SLURM ends a job up to a minute after its limit, and soon forgets why.
  const bool is_at_limit =
      status.time_left &&
      *status.time_left < std::min(2 * status.period + 1, status.elapsed / 10) &&
      !status.allocation.empty();
  if (is_at_limit && status.state == State::failed) status.cause = time_limit_cause;
  if (is_last(status)) {
    status.time_left = status.time_to_stop = std::nullopt;
    return run;
  }
  status.age += quiet;
  count_down(status, quiet);
  // An earlier release kept the ETA through a stall. And a writer with a full disk is alive.
  const bool outdated = quiet > freshness_timeout(status.period);
  if (outdated || stall_of(status) != nullptr) drop_etas(status);
  if (outdated) drop_rates(status.bars);
  // A container may have the host's name and process ids of its own, but then the writes go on.
  const bool is_gone = quiet > 2 * status.period && status.host == host_name() && status.pid > 0 &&
                       !is_alive(status.pid);
  if (((outdated && now - version.failed_at > freshness_timeout(status.period)) || is_gone) &&
      status.unknown_state.empty()) {
    if (is_gone) status.cause = "rank 0 was killed or has crashed";
    if (is_at_limit) status.cause = time_limit_cause;
    // A launcher kills rank 0 once another rank has failed.
    const bool has_failed =
        status.exit_code > 0 ||
        std::ranges::count(status.alerts, name_of(AlertKind::failed), &Alert::kind) > 0;
    if (has_failed && !status.exit_code && !is_at_limit) status.cause.clear();
    status.state = has_failed ? State::failed : State::stale;
    status.time_left = status.time_to_stop = std::nullopt;
    mark_stale(status);
  }
  return run;
}

std::string read_named_file(const fs::path& path, std::size_t limit, FileVersion& version) {
  if (std::error_code ignored; !fs::is_fifo(path, ignored))
    return read_if_changed(path, limit, version).value_or("");
  // A pipe can be read only once, and a caller may ask again.
  static std::map<fs::path, std::string> pipes;
  if (!pipes.contains(path)) pipes[path] = File::open(path, O_RDONLY).read(limit + 1);
  if (pipes[path].size() > limit)
    throw std::runtime_error(format_text("is too large: the limit is {} bytes", limit));
  return pipes[path];
}

Run read_status_file(const fs::path& path, double now, bool is_named) try {
  FileVersion version;
  const std::string text = is_named
                               ? read_named_file(path, most_status_bytes, version)
                               : read_if_changed(path, most_status_bytes, version).value_or("");
  return as_it_stands(status_from_json(text), version, now);
} catch (const TransientError& error) {
  throw TransientError(format_text(R"("{}" {})", path.native(), error.what()));
} catch (const std::runtime_error& error) {
  throw std::runtime_error(format_text(R"("{}" {})", path.native(), error.what()));
}

std::vector<Run> read_runs(const fs::path& job_folder, double now, Problems& problems,
                           std::optional<std::int64_t> task) {
  std::vector<Run> runs;
  for (const std::string& name : listing_of(job_folder)) {
    const bool is_another_tasks =
        task && name.starts_with("task") && !name.starts_with(task_prefix(*task));
    if (is_another_tasks || name.starts_with('.') || name.ends_with(archive_suffix)) continue;
    const fs::path folder = job_folder / name;
    std::error_code error;
    if (!fs::is_directory(folder, error) && !error) {
      problems.insert(
          format_text(R"("{}" is ignored: it is not a file of rankbar's)", folder.native()));
    } else if (auto run = read_run(folder, now, problems)) {
      run->folder = folder;
      runs.push_back(*std::move(run));
    }
  }
  // A run is archived before its folder goes, so in this order none is missed.
  for (const std::string& name : listing_of(job_folder)) {
    if (task ? name == archive_name(task) : name.ends_with(archive_suffix))
      add_archived_runs(job_folder / name, now, runs, problems);
  }
  return runs;
}

}  // namespace rankbar::detail
