#include "outside/timeline.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "os/process.hpp"
#include "record/numbers.hpp"

namespace rankbar::cli {
namespace {

using detail::real;

/// When the run began to work. A file that is older than its job may hold an earlier run too.
std::optional<double> start_of_work(const LogFile& log, const Surroundings& around,
                                    const Progress& progress) {
  const auto [modified_at, born_at] = log.times();
  const std::optional<double> known =
      around.process_started_at ? around.process_started_at : around.job_started_at;
  const bool is_older = born_at == 0 || born_at < known.value_or(0) - 60;
  if (progress.pass > 1 || (is_older && log.reader().run()->rules().banners.empty()))
    return std::nullopt;
  if (const auto own = start_by_own_date(log);
      own && *own >= known.value_or(born_at) - 2 && born_at > 0)
    return own;
  if (log.reader().state().runs > 1 && !around.process_started_at) return std::nullopt;
  // Without a process or a job, only the looks show that the file is no copy.
  if (!known && (born_at == 0 || modified_at - born_at < 2 || log.looks().marks().size() > 2))
    return std::nullopt;
  return around.process_started_at ? known : std::max(born_at, known.value_or(0));
}

/// The scheduler does not say when the job was suspended, so that is taken to be the longest gap.
Timeline without_suspension(Timeline timeline, double seconds) {
  std::vector<Mark>& marks = timeline.marks;
  std::size_t after = 0;
  double longest = seconds;
  for (std::size_t i = 1; i < marks.size(); ++i) {
    if (marks[i].seconds - marks[i - 1].seconds <= longest) continue;
    longest = marks[i].seconds - marks[i - 1].seconds;
    after = i;
  }
  for (std::size_t i = 0; i < after; ++i) marks[i].seconds += seconds;
  return timeline;
}

}  // namespace

Timeline timeline_of(const LogFile& log, const Surroundings& around, const Progress& progress) {
  const ProgressReader& run = *log.reader().run();
  const ProgressReader::State& state = run.state();
  Timeline own{run.marks(), state.clock.seconds().value_or(0), state.steps.longest_gap()};
  Timeline seen{log.looks().marks(), log.times().modified_at};
  // A requeued job may write the same lines to the same file again.
  std::erase_if(seen.marks, [&](const Mark& mark) { return mark.seconds < around.job_started_at; });
  // Inner iterations give a forecast before there is a step to measure.
  if (own.marks.empty() && progress.inner && progress.count() == 0 && own.written_at > 0)
    return {{{0, progress.origin, 0}}, own.written_at};
  // A clock that is printed seldom is used only while it is not far behind.
  const bool is_own_current =
      own.marks.size() > 1 &&
      2 * (progress.count() - own.marks.back().count) <= progress.count() - own.marks.front().count;
  if (is_own_current) {
    const Mark& first = own.marks.front();
    const Mark last = own.marks.back();
    if (progress.count() > last.count && last.count > first.count) {
      const double more = real(progress.count() - last.count) * (last.seconds - first.seconds) /
                          real(last.count - first.count);
      own.written_at = std::max(own.written_at, last.seconds + more);
    }
    return without_suspension(own, around.suspended_for);
  }
  // Where the log's clock has not yet ticked between steps, nearly all the time was start-up.
  const bool are_steps_quick = own.marks.size() == 1 && state.moves_at_mark == progress.moves;
  const std::optional<double> start =
      are_steps_quick ? std::nullopt : start_of_work(log, around, progress);
  if (start && !seen.marks.empty() && *start < seen.marks.front().seconds && progress.moves > 0) {
    // The first position may be the first step's, or that of a checkpoint.
    const double position =
        progress.has_resumed ? progress.first - progress.last_rise : progress.origin;
    const auto count = progress.is_time
                           ? std::max<std::int64_t>(0, progress.count() - progress.moves - 1)
                           : detail::to_count(position);
    seen.marks.insert(seen.marks.begin(), {*start, position, count});
  }
  return without_suspension(seen, around.suspended_for);
}

std::optional<double> start_by_own_date(const LogFile& log) {
  const ProgressReader* run = log.reader().run();
  const std::optional<double> local =
      run != nullptr ? run->state().clock.started_at() : std::nullopt;
  if (!local) return std::nullopt;
  const double start = *local - static_cast<double>(detail::utc_offset());
  return start <= log.times().modified_at + 2 ? std::optional(start) : std::nullopt;
}

}  // namespace rankbar::cli
