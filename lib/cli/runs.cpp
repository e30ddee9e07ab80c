#include "cli/runs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "estimate/summary.hpp"
#include "job/postbag.hpp"
#include "output/output.hpp"
#include "status/reading.hpp"
#include "transport/directory.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

/// Rank 0 may have ended before the others, or not have started yet. Its last Status, if there is
/// one, gives what the letters do not hold.
std::optional<Run> read_letters(const fs::path& folder, double now,
                                const std::optional<Run>& published, Problems& problems) {
  Post post = Directory(folder, letter_suffix).collect();
  problems.insert(post.problems.begin(), post.problems.end());
  if (post.deliveries.empty()) return std::nullopt;
  Run run = published.value_or(Run{});
  Status& status = run.status;
  status.ranks = post.deliveries.front().letter.ranks;

  Labels labels;
  Roster roster;
  Postbag postbag(status.ranks, labels, roster);
  double newest = 0;
  for (Delivery& delivery : post.deliveries) {
    if (delivery.letter.ranks != status.ranks) continue;
    const double written_at = now - delivery.age.value_or(0);
    newest = std::max(newest, written_at);
    status.period = std::max(status.period, delivery.letter.period);
    postbag.put(std::move(delivery.letter), written_at);
  }
  const Postbag::View view = postbag.view(now, 0, now);
  status.bars = summarize(view.merged, labels, status.ranks);
  status.age = view.coverage.age;
  status.alerts.clear();
  for (const BarStatus& bar : status.bars) status.elapsed = std::max(status.elapsed, bar.elapsed);
  run.written_at = std::max(run.written_at, newest);
  status.time = run.written_at;
  if (view.alive > 0) {
    status.state = State::running;
    if (const std::vector<int>& silent = view.coverage.silent; !silent.empty()) {
      const Finding finding =
          silence_of(silent, view.coverage.silent_for, {view.merged, labels, roster, status.ranks});
      status.alerts = Watch().update(0, {finding}, roster);
    }
  } else if (!published && view.unheard > 0 && now - newest < RunFolder::open_for) {
    status.state = State::idle;  // rank 0 may yet come
  } else {
    lose_track(status.bars);
    status.state = final_state(job_in(view.merged), status.bars, status.ranks);
    status.time_left.reset();
  }
  return run;
}

std::optional<Run> read_run(const fs::path& folder, double now, Problems& problems) {
  std::optional<Run> run;
  try {
    if (fs::exists(folder / status_name)) run = read_status_file(folder / status_name, now);
  } catch (const std::runtime_error& error) {
    problems.insert(error.what());
  }
  if (run && (run->status.state == State::running || run->status.state == State::done)) return run;
  auto from_letters = read_letters(folder, now, run, problems);
  return from_letters ? from_letters : run;
}

}  // namespace

Run read_status_file(const fs::path& path, double now) try {
  FileVersion version;
  Run run{status_from_json(read_if_changed(path, most_status_bytes, version).value_or("")),
          version.modified_at};
  Status& status = run.status;
  const double quiet = std::max(0.0, now - run.written_at);
  if (is_last(status)) {
    status.time_left.reset();
    return run;
  }
  status.age += quiet;
  if (status.time_left) status.time_left = std::max(0.0, *status.time_left - quiet);
  if (quiet > lifetime_of(status.period)) {
    status.state = State::stale;
    status.time_left.reset();
    lose_track(status.bars);
  }
  return run;
} catch (const std::runtime_error& error) {
  throw std::runtime_error(fmt::format(R"("{}" {})", path.native(), error.what()));
}

std::vector<Run> read_runs(const fs::path& job_folder, double now, Problems& problems) {
  std::vector<Run> runs;
  for (const fs::path& folder : entries_of(job_folder)) {
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored)) {
      problems.insert(
          fmt::format(R"("{}" is ignored: it is not a file of rankbar's)", folder.native()));
    } else if (auto run = read_run(folder, now, problems)) {
      runs.push_back(*std::move(run));
    }
  }
  return runs;
}

}  // namespace rankbar::cli
