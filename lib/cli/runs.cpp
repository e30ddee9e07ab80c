#include "cli/runs.hpp"

#include <fcntl.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "exchange/store/directory_store.hpp"
#include "exchange/store/snapshot_aggregator.hpp"
#include "output/archive.hpp"
#include "output/output.hpp"
#include "status/claims.hpp"
#include "status/reading.hpp"
#include "status/status_builder.hpp"
#include "status/summary.hpp"
#include "system/format.hpp"
#include "system/processes.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

/// A job with rounds whose rank 0 has stopped writing is not over while other ranks still write.
void blame_rank_0(Status& status, const fs::path& folder, double now, Problems& problems) {
  const auto is_alive = [&](const ReceivedSnapshot& received) {
    return received.snapshot.report.rank != 0 && !is_last(received.snapshot) &&
           now - received.time < freshness_timeout(received.heartbeat.period) &&
           received.time > now - status.age + freshness_timeout(status.period);
  };
  if (std::ranges::none_of(snapshots_in(folder, fallback_suffix, now, problems), is_alive)) return;
  RankLocations locations;
  if (!status.host.empty()) locations.set(0, status.host, status.pid);
  const Finding finding = silence_of({0}, status.age, {{}, {}, locations, status.ranks});
  status.alerts = AlertTracker().update(0, {finding}, locations);
  keep_running(status);
}

/// Rank 0 may have ended before the others, or not have started yet. Its last Status, if there is
/// one, gives what the snapshots do not hold.
std::optional<Run> read_snapshots(const fs::path& folder, double now,
                                  const std::optional<Run>& published, Problems& problems) {
  std::vector<ReceivedSnapshot> snapshots = snapshots_in(folder, snapshot_suffix, now, problems);
  if (snapshots.empty()) return std::nullopt;
  Run run = published.value_or(Run{});
  Status& status = run.status;
  status.state = State::running;
  status.ranks = snapshots.front().snapshot.ranks;

  Labels labels;
  RankLocations locations;
  SnapshotAggregator aggregator(status.ranks, labels, locations);
  double newest = 0;
  for (ReceivedSnapshot& received : snapshots) {
    if (received.snapshot.ranks != status.ranks) continue;
    newest = std::max(newest, received.time);
    status.period = std::max(status.period, received.snapshot.period);
    aggregator.put(std::move(received));
  }
  // When the whole job was stopped, some ranks' snapshots lapse a moment before the others'.
  SnapshotAggregator::View view = aggregator.view(now, {.until = now});
  if (view.alive > 0) view = aggregator.view(now, {.until = newest});
  // Processes that never opened a bar leave snapshots only so that rank 0 does not wait for them.
  if (!published && view.merged.of<BarRecord>().empty() && view.alive == 0) return std::nullopt;
  status = StatusBuilder().build(status, {view, labels, locations}, StatusBuilder::Mode::once);
  // `rankbar run` hides its own bar once the program turns out to have some.
  std::erase_if(status.bars, [&](const BarStatus& bar) {
    return published && bar.unit == mpi_calls_unit && bar.state != State::running &&
           bar.state != State::failed &&
           std::ranges::count(published->status.bars, bar.name, &BarStatus::name) == 0;
  });
  if (view.alive == 0) status.alerts.clear();
  const bool was_aborted = published && published->status.exit_code == abort_exit_code;
  for (const BarStatus& bar : status.bars) status.elapsed = std::max(status.elapsed, bar.elapsed);
  run.written_at = std::max(run.written_at, newest);
  if (!published) status.time = run.written_at;
  if (published) {
    status.time += run.written_at - published->written_at;
    status.elapsed = published->status.elapsed + run.written_at - published->written_at;
  }
  if (was_aborted) {  // by rank 1, which did not know the others' counts
    std::tie(status.state, status.exit_code, status.alerts) =
        std::tuple(State::failed, abort_exit_code, published->status.alerts);
    mark_stale(status);
  }
  if (view.alive > 0 || was_aborted) return run;
  if (!published && view.unheard > 0 && now - newest < RunFolder::open_for) {
    status.state = State::idle;  // rank 0 may yet come
  } else {
    mark_stale(status);
    status.state = final_state(job_in(view.merged), status.bars, status.ranks);
    status.time_left = status.time_to_stop = std::nullopt;
  }
  return run;
}

bool has_snapshot_after(const fs::path& folder, double time) {
  return modified_at(folder) > time &&
         std::ranges::any_of(entries_of(folder), [&](const fs::path& file) {
           return file.extension() == snapshot_suffix && modified_at(file) > time;
         });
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
  std::optional<Run> run;
  try {
    const fs::path path = folder / status_name;
    if (std::ranges::count(all_entries_of(folder), path) > 0) run = read_status_file(path, now);
  } catch (const TransientError&) {
    throw;
  } catch (const std::runtime_error& error) {
    problems.insert(error.what());
  }
  // Ranks that began after rank 0 had ended show only in their snapshots.
  const bool has_late_ranks = run && run->status.state == State::done && run->status.ranks > 1 &&
                              has_snapshot_after(folder, run->written_at);
  if (run && run->status.state != State::stale && run->status.state != State::failed &&
      !has_late_ranks)
    return run;
  // The snapshots of a job that was aborted end before its last Status, which says why.
  if (run && run->status.exit_code == abort_exit_code && !run->status.bars.empty()) return run;
  if (auto from_snapshots = read_snapshots(folder, now, run, problems)) return from_snapshots;
  if (run && run->status.state == State::stale) blame_rank_0(run->status, folder, now, problems);
  return run;
}

}  // namespace

std::vector<ReceivedSnapshot> snapshots_in(const fs::path& folder, std::string_view suffix,
                                           double now, Problems& problems) {
  StoreContents contents = DirectoryStore(folder, suffix).collect();
  if (contents.incomplete)
    throw TransientError(format_text(R"(a file in "{}" cannot be read)", folder.native()));
  problems.insert(contents.problems.begin(), contents.problems.end());
  std::vector<ReceivedSnapshot> snapshots;
  for (StoredSnapshot& stored : contents.snapshots) {
    const double tried_at = now - stored.age.value_or(0);
    add_on_local_clock(snapshots, std::move(stored), tried_at);
  }
  // A rank may also be in the file of a speaker that has been replaced.
  std::ranges::stable_sort(snapshots, {}, [](const ReceivedSnapshot& received) {
    return std::pair(is_last(received.snapshot), received.time);
  });
  return snapshots;
}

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
    status.state = status.exit_code > 0 ? State::failed : State::stale;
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
  for (const FolderEntry& entry : listing_of(job_folder)) {
    const bool is_another_tasks =
        task && entry.name.starts_with("task") && !entry.name.starts_with(task_prefix(*task));
    if (is_another_tasks || entry.name.starts_with('.') || entry.name.ends_with(archive_suffix))
      continue;
    const fs::path folder = job_folder / entry.name;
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
  for (const FolderEntry& entry : listing_of(job_folder)) {
    if (task ? entry.name == archive_name(task) : entry.name.ends_with(archive_suffix))
      add_archived_runs(job_folder / entry.name, now, runs, problems);
  }
  return runs;
}

}  // namespace rankbar::cli
