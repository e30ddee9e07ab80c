#include "outside/replay.hpp"

#include <algorithm>

#include "measure/bar_meter.hpp"
#include "record/numbers.hpp"
#include "status/solver.hpp"
#include "status/summary.hpp"

namespace rankbar::cli {

BarStatus replayed_bar(const Progress& progress, const std::vector<Mark>& marks, double now,
                       State state) {
  using namespace detail;
  const Mark latest{now, progress.position.value_or(progress.origin), progress.count()};
  const Mark& first = marks.empty() ? latest : marks.front();
  BarSample sample{.key = 1,
                   .latest = {.work = Work::lockstep,
                              .initial = std::min(first.count, latest.count),
                              .is_printed = true,
                              .is_replayed = true}};
  PassSample& pass = sample.latest;
  if (progress.end && progress.is_time) pass.source = *progress.end - progress.origin;
  if (progress.end && !progress.is_time) pass.total = to_count(*progress.end);

  BarMeter meter;
  const SolverState last = progress.solver();
  const auto observe = [&](const Mark& mark) {
    Convergence then = last.convergence;
    then.residual = mark.absolute_residual(then.target);
    pass.solver.update(real(mark.count), {then});
    pass.added = std::max<Count>(0, mark.count - pass.initial);
    if (progress.is_time) pass.covered = std::max(0.0, mark.position - progress.origin);
    pass.positions_given += progress.is_time ? 1 : 0;
    meter.observe(mark.seconds - first.seconds, sample);
  };
  std::ranges::for_each(marks, observe);
  const double elapsed = std::max(0.0, now - first.seconds);
  if (state != State::running && state != State::stale) pass.ended_at = elapsed;
  pass.failed = state == State::failed;
  pass.stopped = state == State::stopped;
  const bool stands_for_the_end = state == State::done && progress.is_within_a_step_of_the_end();
  observe({first.seconds + elapsed, stands_for_the_end ? progress.end.value_or(0) : latest.position,
           latest.count});

  if (last.inner) pass.solver.inner_descent = progress.inner_descent;
  pass.solver.update(real(latest.count), last);
  meter.observe(elapsed, sample);

  // A job of one rank is its own pool.
  BarStatus bar = summarize(meter.share(elapsed, meter.share(elapsed, {}, 0), 0), 1);
  bar.state = state;
  bar.printed = true;
  bar.ranks = bar.finished = 0;
  if ((marks.size() < 2 && !last.inner) || state == State::stale)
    bar.rate = bar.eta = bar.eta_low = bar.eta_high = std::nullopt;
  if (bar.rate == 0) bar.rate.reset();
  if (progress.is_time && progress.position && !progress.calendar)
    bar.gauges["time"] = *progress.position;
  apply_solver_state(pass.solver, bar);
  return bar;
}

}  // namespace rankbar::cli
