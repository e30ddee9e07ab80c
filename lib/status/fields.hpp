// The one list of the keys in a Status's JSON, in their order. Writing and reading both walk it.
// `field(key, member, presence)` is called for each. A struct may be const.

#pragma once

#include <concepts>
#include <tuple>

#include "rankbar/status.hpp"

namespace rankbar::detail {

enum class Presence {
  required,
  optional,  // a file without it, as from an earlier release, leaves the member's default
  // These two are optional too, and say how an empty text or a zero is written.
  null_if_empty,
  omitted_if_empty
};

template <class Given, class Struct>
concept Is = std::same_as<std::remove_const_t<Given>, Struct>;

/// The numbers of a gauge may be negative, or not finite, unlike all others.
template <class Map>
struct Gauges {
  Map& values;
};
template <class Map>
Gauges(Map&) -> Gauges<Map>;

void for_each_field(Is<CounterStatus> auto& counter, auto field) {
  using enum Presence;
  field("count", counter.count, required);
  field("rate", counter.rate, optional);
}

void for_each_field(Is<PassSummary> auto& pass, auto field) {
  using enum Presence;
  field("pass", pass.pass, required);
  field("count", pass.count, required);
  field("elapsed", pass.elapsed, required);
}

void for_each_field(Is<RankProgress> auto& each, auto field) {
  using enum Presence;
  field("count", each.count, required);
  field("total", each.total, required);
}

void for_each_field(Is<InnerStatus> auto& inner, auto field) {
  using enum Presence;
  field("count", inner.count, required);
  field("residual", inner.residual, optional);
  field("target", inner.target, optional);
  field("limit", inner.limit, optional);
}

void for_each_field(Is<BarStatus> auto& bar, auto field) {
  using enum Presence;
  field("name", bar.name, required);
  field("pass", bar.pass, required);
  field("state", std::tie(bar.state, bar.unknown_state), required);
  field("unit", bar.unit, required);
  field("ranks", bar.ranks, required);
  field("count", bar.count, required);
  field("total", bar.total, optional);
  field("estimated", bar.estimated, optional);
  field("rate", bar.rate, optional);
  field("eta", bar.eta, optional);
  field("eta_low", bar.eta_low, optional);
  field("eta_high", bar.eta_high, optional);
  field("counters", bar.counters, optional);
  field("gauges", Gauges{bar.gauges}, optional);
  field("work", bar.work, optional);
  field("finished", bar.finished, optional);
  field("elapsed", bar.elapsed, optional);
  field("previous", bar.previous, optional);
  field("label", bar.label, optional);
  field("fraction", bar.fraction, optional);
  field("quiet", bar.quiet, optional);
  field("per_rank", bar.per_rank, optional);
  field("divisor", bar.divisor, optional);
  field("remembered", bar.remembered, optional);
  field("printed", bar.printed, optional);
  field("residual", bar.residual, optional);
  field("target", bar.target, optional);
  field("limit", bar.limit, optional);
  field("converged", bar.converged, optional);
  field("at_most", bar.at_most, optional);
  field("flat_for", bar.flat_for, optional);
  field("inner", bar.inner, optional);
  field("guessed", bar.guessed, null_if_empty);
}

void for_each_field(Is<StackFrame> auto& frame, auto field) {
  using enum Presence;
  field("function", frame.function, required);
  field("file", frame.file, null_if_empty);
  field("line", frame.line, null_if_empty);
}

void for_each_field(Is<StackGroup> auto& group, auto field) {
  using enum Presence;
  field("rank_ranges", group.rank_ranges, optional);
  field("frames", group.frames, optional);
  field("note", group.note, omitted_if_empty);
}

void for_each_field(Is<Alert> auto& alert, auto field) {
  using enum Presence;
  field("kind", alert.kind, required);
  field("ranks", alert.ranks, optional);
  field("hosts", alert.hosts, optional);
  field("text", alert.text, required);
  field("id", alert.id, optional);
  field("stacks", alert.stacks, optional);
}

void for_each_field(Is<Reading> auto& reading, auto field) {
  using enum Presence;
  field("min", reading.min, required);
  field("mean", reading.mean, required);
  field("max", reading.max, required);
  field("min_rank", reading.min_rank, optional);
  field("max_rank", reading.max_rank, optional);
  field("ranks", reading.ranks, optional);
}

void for_each_field(Is<ArrayTask> auto& task, auto field) {
  using enum Presence;
  field("array", task.array, required);
  field("id", task.id, required);
  field("tasks", task.tasks, required);
  field("attempt", task.attempt, required);
}

void for_each_field(Is<TaskCounts> auto& tasks, auto field) {
  using enum Presence;
  field("done", tasks.done, required);
  field("failed", tasks.failed, required);
  field("stale", tasks.stale, required);
  field("running", tasks.running, required);
  field("not_started", tasks.not_started, required);
  field("stopped", tasks.stopped, omitted_if_empty);
}

void for_each_field(Is<Attempts> auto& attempts, auto field) {
  using enum Presence;
  field("count", attempts.count, required);
  field("elapsed", attempts.elapsed, required);
  field("more", attempts.more, optional);
}

void for_each_field(Is<EarlierRun> auto& run, auto field) {
  using enum Presence;
  field("time", run.time, required);
  field("elapsed", run.elapsed, required);
  field("same_arguments", run.same_arguments, optional);
}

void for_each_field(Is<Step> auto& step, auto field) {
  using enum Presence;
  field("name", step.name, required);
  field("state", step.state, required);
  field("exit_code", step.exit_code, optional);
  field("elapsed", step.elapsed, required);
}

void for_each_field(Is<Straggler> auto& straggler, auto field) {
  using enum Presence;
  field("rank", straggler.rank, required);
  field("host", straggler.host, required);
  field("core_seconds", straggler.core_seconds, required);
}

void for_each_field(Is<Loss> auto& loss, auto field) {
  using enum Presence;
  field("core_seconds", loss.core_seconds, required);
  field("ranks", loss.ranks, optional);
  field("hosts", loss.hosts, optional);
}

void for_each_field(Is<Course> auto& course, auto field) {
  using enum Presence;
  field("start_up", course.start_up, optional);
  field("steps", course.steps, optional);
  field("data", course.data, optional);
  field("checkpoints", course.checkpoints, optional);
  field("hangs", course.hangs, optional);
  field("suspended", course.suspended, optional);
  field("ending", course.ending, optional);
  field("before_joining", course.before_joining, optional);
  field("steps_since_checkpoint", course.steps_since_checkpoint, optional);
  field("bar", course.bar, null_if_empty);
  field("first_count", course.first_count, optional);
}

void for_each_field(Is<TimeUse> auto& use, auto field) {
  using enum Presence;
  field("cores", use.cores, required);
  field("before", use.before, optional);
  field("bars", use.bars, optional);
  field("phases", use.phases, optional);
  field("losses", use.losses, optional);
  field("slowness", use.slowness, optional);
  field("waiting_share", use.waiting_share, optional);
  field("slowest_rank", use.slowest_rank, optional);
  field("course", use.course, optional);
}

void for_each_field(Is<Status> auto& status, auto field) {
  using enum Presence;
  field("schema", status.schema, required);
  field("time", status.time, required);
  field("elapsed", status.elapsed, required);
  field("age", status.age, required);
  field("state", std::tie(status.state, status.unknown_state), required);
  field("ranks", status.ranks, required);
  field("time_left", status.time_left, optional);
  field("bars", status.bars, optional);
  field("alerts", status.alerts, optional);
  field("hardware", status.hardware, optional);
  field("name", status.name, optional);
  field("job", status.job, optional);
  field("period", status.period, optional);
  field("task", status.task, optional);
  field("tasks", status.tasks, optional);
  field("host", status.host, optional);
  field("pid", status.pid, optional);
  field("allocation", status.allocation, optional);
  field("attempt", status.attempt, optional);
  field("exit_code", status.exit_code, optional);
  field("failed_tasks", status.failed_tasks, optional);
  field("stale_tasks", status.stale_tasks, optional);
  field("stopped_tasks", status.stopped_tasks, optional);
  field("time_to_stop", status.time_to_stop, optional);
  field("attempts", status.attempts, optional);
  field("eta", status.eta, optional);
  field("eta_low", status.eta_low, optional);
  field("eta_high", status.eta_high, optional);
  field("earlier_run", status.earlier_run, optional);
  field("time_use", status.time_use, optional);
  field("steps", status.steps, optional);
  field("cause", status.cause, null_if_empty);
  field("program", status.program, null_if_empty);
  field("script", status.script, null_if_empty);
  field("omitted_bars", status.omitted_bars, optional);
  field("read_from", status.read_from, null_if_empty);
  field("sibling", status.sibling, null_if_empty);
}

}  // namespace rankbar::detail
