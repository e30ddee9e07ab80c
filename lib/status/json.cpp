#include <nlohmann/json.hpp>

#include "status/json.hpp"

#include "os/thread_state.hpp"
#include "text/state_names.hpp"

namespace rankbar {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

Json json_of(const BarStatus& bar) {
  Json counters = Json::object();
  for (const auto& [name, counter] : bar.counters) {
    counters[name] = {{"count", counter.count}, {"rate", or_null(counter.rate)}};
  }
  Json previous;
  if (const auto& pass = bar.previous) {
    previous = {{"pass", pass->pass}, {"count", pass->count}, {"elapsed", pass->elapsed}};
  }
  Json per_rank;
  if (bar.per_rank) per_rank = {{"count", bar.per_rank->count}, {"total", bar.per_rank->total}};
  return {{"name", bar.name},
          {"pass", bar.pass},
          {"state", detail::state_name_of(bar)},
          {"unit", bar.unit},
          {"ranks", bar.ranks},
          {"count", bar.count},
          {"total", or_null(bar.total)},
          {"estimated", bar.estimated},
          {"rate", or_null(bar.rate)},
          {"eta", or_null(bar.eta)},
          {"eta_low", or_null(bar.eta_low)},
          {"eta_high", or_null(bar.eta_high)},
          {"counters", std::move(counters)},
          {"gauges", bar.gauges},
          {"work", detail::name_of(bar.work)},
          {"finished", bar.finished},
          {"elapsed", bar.elapsed},
          {"previous", std::move(previous)},
          {"label", bar.label},
          {"fraction", or_null(bar.fraction)},
          {"quiet", or_null(bar.quiet)},
          {"per_rank", std::move(per_rank)},
          {"divisor", bar.divisor},
          {"remembered", bar.remembered},
          {"printed", bar.printed}};
}

Json json_of(const TimeUse& use) {
  Json losses = Json::object();
  for (const auto& [kind, loss] : use.losses) {
    Json ranks = Json::array();
    for (const Straggler& one : loss.ranks)
      ranks.push_back({{"rank", one.rank}, {"host", one.host}, {"core_seconds", one.core_seconds}});
    losses[kind] = {
        {"core_seconds", loss.core_seconds}, {"ranks", std::move(ranks)}, {"hosts", loss.hosts}};
  }
  Json slowness = Json::array();
  for (const auto& ratio : use.slowness) slowness.push_back(or_null(ratio));
  return {
      {"cores", use.cores},   {"before", or_null(use.before)}, {"bars", use.bars},
      {"phases", use.phases}, {"losses", std::move(losses)},   {"slowness", std::move(slowness)}};
}

Json json_of(const StackGroup& group) {
  Json frames = Json::array();
  for (const StackFrame& frame : group.frames) {
    frames.push_back({{"function", frame.function},
                      {"file", frame.file.empty() ? Json() : Json(frame.file)},
                      {"line", frame.line == 0 ? Json() : Json(frame.line)}});
  }
  Json json = {{"rank_ranges", group.rank_ranges}, {"frames", std::move(frames)}};
  if (!group.note.empty()) json["note"] = group.note;
  return json;
}

Json json_of(const Alert& alert) {
  Json stacks = Json::array();
  for (const StackGroup& group : alert.stacks) stacks.push_back(json_of(group));
  return {{"kind", alert.kind}, {"ranks", alert.ranks}, {"hosts", alert.hosts},
          {"text", alert.text}, {"id", alert.id},       {"stacks", std::move(stacks)}};
}

std::string one_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string detail::alert_json(const Alert& alert, const Status& status) {
  Json json = {{"schema", status.schema},
               {"time", status.time},
               {"job", status.job},
               {"name", status.name},
               {"allocation", status.allocation}};
  json.update(json_of(alert));
  return one_line(json);
}

std::string to_json(const Status& status) {
  const detail::ThreadStateGuard guard;
  Json bars = Json::array();
  for (const BarStatus& bar : status.bars) bars.push_back(json_of(bar));
  Json alerts = Json::array();
  for (const Alert& alert : status.alerts) alerts.push_back(json_of(alert));
  Json hardware = Json::object();
  for (const auto& [name, reading] : status.hardware) {
    hardware[name] = {{"min", reading.min},           {"mean", reading.mean},
                      {"max", reading.max},           {"min_rank", reading.min_rank},
                      {"max_rank", reading.max_rank}, {"ranks", reading.ranks}};
  }
  Json task;
  if (const auto& of = status.task) {
    task = {{"array", of->array}, {"id", of->id}, {"tasks", of->tasks}, {"attempt", of->attempt}};
  }
  Json tasks;
  if (const auto& of = status.tasks) {
    tasks = {{"done", of->done},
             {"failed", of->failed},
             {"stale", of->stale},
             {"running", of->running},
             {"not_started", of->not_started}};
    if (of->stopped > 0) tasks["stopped"] = of->stopped;
  }
  Json attempts;
  if (const auto& all = status.attempts)
    attempts = {{"count", all->count}, {"elapsed", all->elapsed}, {"more", or_null(all->more)}};
  Json earlier_run;
  if (const auto& run = status.earlier_run)
    earlier_run = {
        {"time", run->time}, {"elapsed", run->elapsed}, {"same_arguments", run->same_arguments}};
  Json steps = Json::array();
  for (const Step& step : status.steps) {
    steps.push_back({{"name", step.name},
                     {"state", detail::name_of(step.state)},
                     {"exit_code", or_null(step.exit_code)},
                     {"elapsed", step.elapsed}});
  }
  const auto text_or_null = [](const std::string& text) {
    return text.empty() ? Json() : Json(text);
  };
  const Json json = {{"schema", status.schema},
                     {"time", status.time},
                     {"elapsed", status.elapsed},
                     {"age", status.age},
                     {"state", detail::state_name_of(status)},
                     {"ranks", status.ranks},
                     {"time_left", or_null(status.time_left)},
                     {"bars", std::move(bars)},
                     {"alerts", std::move(alerts)},
                     {"hardware", std::move(hardware)},
                     {"name", status.name},
                     {"job", status.job},
                     {"period", status.period},
                     {"task", std::move(task)},
                     {"tasks", std::move(tasks)},
                     {"host", status.host},
                     {"pid", status.pid},
                     {"allocation", status.allocation},
                     {"attempt", status.attempt},
                     {"exit_code", or_null(status.exit_code)},
                     {"failed_tasks", status.failed_tasks},
                     {"stale_tasks", status.stale_tasks},
                     {"stopped_tasks", status.stopped_tasks},
                     {"time_to_stop", or_null(status.time_to_stop)},
                     {"attempts", std::move(attempts)},
                     {"eta", or_null(status.eta)},
                     {"eta_low", or_null(status.eta_low)},
                     {"eta_high", or_null(status.eta_high)},
                     {"earlier_run", std::move(earlier_run)},
                     {"time_use", status.time_use ? json_of(*status.time_use) : Json()},
                     {"steps", std::move(steps)},
                     {"cause", text_or_null(status.cause)},
                     {"program", text_or_null(status.program)},
                     {"script", text_or_null(status.script)},
                     {"omitted_bars", status.omitted_bars}};
  return one_line(json);
}

}  // namespace rankbar
