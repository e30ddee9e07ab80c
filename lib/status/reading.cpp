#include "status/reading.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "os/format.hpp"
#include "record/limits.hpp"
#include "status/validity.hpp"
#include "text/state_names.hpp"

namespace rankbar::detail {
namespace {

using Json = nlohmann::json;

[[noreturn]] void refuse(const char* key, std::string_view problem) {
  throw std::runtime_error(format_text(R"(is not a Status of rankbar's: "{}" {})", key, problem));
}

template <class T>
std::optional<T> optional_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  if constexpr (std::is_same_v<T, std::string>) {
    if (!found->is_string()) refuse(key, "is not text");
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!found->is_boolean()) refuse(key, "is not true or false");
  } else if constexpr (std::is_integral_v<T>) {
    if (!found->is_number_unsigned() ||
        found->get<std::uint64_t>() > std::numeric_limits<T>::max()) {
      refuse(key, "is not a count");
    }
  } else if (!found->is_number() || *found < 0) {
    refuse(key, "is not a number of 0 or more");
  }
  return found->get<T>();
}

template <class T>
T at(const Json& object, const char* key) {
  auto value = optional_at<T>(object, key);
  if (!value) refuse(key, "is missing");
  return *std::move(value);
}

/// An absent one is empty.
const Json& collection_at(const Json& object, const char* key, Json::value_t type) {
  static const Json nothing;
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nothing;
  if (found->type() != type)
    refuse(key, type == Json::value_t::array ? "is not a list" : "is not an object");
  return *found;
}
const Json& list_at(const Json& object, const char* key) {
  return collection_at(object, key, Json::value_t::array);
}
const Json& object_at(const Json& object, const char* key) {
  return collection_at(object, key, Json::value_t::object);
}

/// `unknown` stands for a name from a later release.
template <class Enum, class Names>
Enum enum_of(const std::string& name, const Names& names, Enum unknown) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? unknown : static_cast<Enum>(found - names.begin());
}

/// An unknown state claims neither progress nor an end.
template <class HasState>
void read_state(const Json& json, HasState& into) {
  const auto name = at<std::string>(json, "state");
  into.state = enum_of(name, state_names, State::idle);
  if (name != name_of(into.state)) into.unknown_state = name;
}

BarStatus bar_of(const Json& json) {
  BarStatus bar;
  bar.name = at<std::string>(json, "name");
  bar.pass = at<std::int64_t>(json, "pass");
  read_state(json, bar);
  bar.unit = at<std::string>(json, "unit");
  bar.ranks = at<int>(json, "ranks");
  bar.count = at<std::int64_t>(json, "count");
  bar.total = optional_at<std::int64_t>(json, "total");
  bar.estimated = optional_at<bool>(json, "estimated").value_or(false);
  bar.rate = optional_at<double>(json, "rate");
  bar.eta = optional_at<double>(json, "eta");
  bar.eta_low = optional_at<double>(json, "eta_low");
  bar.eta_high = optional_at<double>(json, "eta_high");
  for (const auto& [name, counter] : object_at(json, "counters").items()) {
    bar.counters[name] = {at<std::int64_t>(counter, "count"), optional_at<double>(counter, "rate")};
  }
  for (const auto& [name, value] : object_at(json, "gauges").items()) {
    bar.gauges[name] = value.is_number() ? value.get<double>() : std::nan("");
  }
  bar.work = enum_of(optional_at<std::string>(json, "work").value_or(""), work_names, Work::shard);
  bar.finished = optional_at<int>(json, "finished").value_or(0);
  bar.elapsed = optional_at<double>(json, "elapsed").value_or(0);
  if (const Json& pass = object_at(json, "previous"); !pass.is_null()) {
    bar.previous = {at<std::int64_t>(pass, "pass"), at<std::int64_t>(pass, "count"),
                    at<double>(pass, "elapsed")};
  }
  bar.label = optional_at<std::string>(json, "label").value_or("");
  bar.fraction =
      json.contains("fraction") ? optional_at<double>(json, "fraction") : fraction_by_count(bar);
  if (bar.fraction > 1) refuse("fraction", "is more than 1");
  bar.quiet = optional_at<double>(json, "quiet");
  if (const Json& each = object_at(json, "per_rank"); !each.is_null()) {
    bar.per_rank = {at<std::int64_t>(each, "count"), at<std::int64_t>(each, "total")};
  }
  bar.divisor = optional_at<int>(json, "divisor").value_or(0);
  bar.remembered = optional_at<bool>(json, "remembered").value_or(false);
  bar.printed = optional_at<bool>(json, "printed").value_or(false);
  return bar;
}

std::map<std::string, double> amounts_at(const Json& json, const char* key) {
  std::map<std::string, double> amounts;
  for (const auto& [name, amount] : object_at(json, key).items()) {
    if (!amount.is_number() || amount < 0) refuse(key, "does not hold numbers of 0 or more");
    amounts[name] = amount.get<double>();
  }
  return amounts;
}

TimeUse time_use_of(const Json& json) {
  TimeUse use{at<std::int64_t>(json, "cores"),
              optional_at<double>(json, "before"),
              amounts_at(json, "bars"),
              amounts_at(json, "phases"),
              {},
              {}};
  for (const auto& [kind, given] : object_at(json, "losses").items()) {
    Loss& loss =
        use.losses[kind] = {at<double>(given, "core_seconds"), {}, amounts_at(given, "hosts")};
    for (const Json& one : list_at(given, "ranks")) {
      loss.ranks.push_back(
          {at<int>(one, "rank"), at<std::string>(one, "host"), at<double>(one, "core_seconds")});
    }
  }
  for (const Json& ratio : list_at(json, "slowness"))
    use.slowness.push_back(ratio.is_number() ? std::optional(ratio.get<double>()) : std::nullopt);
  return use;
}

StackGroup stack_group_of(const Json& json) {
  StackGroup group;
  for (const Json& range : list_at(json, "rank_ranges")) {
    const auto is_rank = [](const Json& end) {
      return end.is_number_unsigned() && end < limits::ranks;
    };
    if (!range.is_array() || range.size() != 2 || !std::ranges::all_of(range, is_rank) ||
        range[0] > range[1]) {
      refuse("rank_ranges", "is not a list of first and last ranks");
    }
    group.rank_ranges.push_back(range.get<std::pair<int, int>>());
  }
  for (const Json& frame : list_at(json, "frames")) {
    group.frames.push_back({at<std::string>(frame, "function"),
                            optional_at<std::string>(frame, "file").value_or(""),
                            optional_at<int>(frame, "line").value_or(0)});
  }
  group.note = optional_at<std::string>(json, "note").value_or("");
  return group;
}

Alert alert_of(const Json& json, std::int64_t index) {
  Alert alert{at<std::string>(json, "kind"),
              {},
              {},
              at<std::string>(json, "text"),
              optional_at<std::int64_t>(json, "id").value_or(index)};
  for (const Json& rank : list_at(json, "ranks")) {
    if (!rank.is_number_unsigned()) refuse("ranks", "is not a list of ranks");
    alert.ranks.push_back(rank.get<int>());
  }
  for (const Json& host : list_at(json, "hosts")) {
    if (!host.is_string()) refuse("hosts", "is not a list of names");
    alert.hosts.push_back(host.get<std::string>());
  }
  for (const Json& group : list_at(json, "stacks")) alert.stacks.push_back(stack_group_of(group));
  return alert;
}

std::vector<std::int64_t> task_ids_at(const Json& json, const char* key) {
  std::vector<std::int64_t> ids;
  if (!json.contains(key)) return ids;
  for (const Json& id : list_at(json, key)) {
    if (!id.is_number_unsigned()) refuse(key, "is not a list of task ids");
    ids.push_back(id.get<std::int64_t>());
  }
  return ids;
}

Json parsed(std::string_view text) try {
  constexpr int deepest = 32;
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > deepest)
      throw std::runtime_error("is nested too deeply to be a Status of rankbar's");
    return true;
  });
} catch (const Json::parse_error& error) {
  if (error.byte > text.size()) throw std::runtime_error("is cut short");
  throw std::runtime_error(
      format_text("is not one JSON value (byte {}), so not a Status of rankbar's", error.byte));
} catch (const Json::out_of_range&) {
  throw std::runtime_error("holds a number that is out of range");
}

}  // namespace

Status status_from_json(std::string_view text) {
  const Json json = parsed(text);
  Status status;
  if (const int schema = at<int>(json, "schema"); schema != status.schema) {
    throw std::runtime_error(format_text(
        "has schema {}, and this rankbar reads only {}; use a newer one", schema, status.schema));
  }
  status.time = at<double>(json, "time");
  status.elapsed = at<double>(json, "elapsed");
  status.age = at<double>(json, "age");
  read_state(json, status);
  status.ranks = at<int>(json, "ranks");
  status.time_left = optional_at<double>(json, "time_left");
  for (const Json& bar : list_at(json, "bars")) status.bars.push_back(bar_of(bar));
  for (const Json& alert : list_at(json, "alerts"))
    status.alerts.push_back(alert_of(alert, std::ssize(status.alerts)));
  for (const auto& [name, reading] : object_at(json, "hardware").items()) {
    status.hardware[name] = {at<double>(reading, "min"),
                             at<double>(reading, "mean"),
                             at<double>(reading, "max"),
                             optional_at<int>(reading, "min_rank").value_or(0),
                             optional_at<int>(reading, "max_rank").value_or(0),
                             optional_at<int>(reading, "ranks").value_or(0)};
  }
  status.name = optional_at<std::string>(json, "name").value_or("");
  status.job = optional_at<std::string>(json, "job").value_or("");
  status.period = optional_at<double>(json, "period").value_or(10);
  if (const Json& task = object_at(json, "task"); !task.is_null()) {
    status.task = {at<std::int64_t>(task, "array"), at<std::int64_t>(task, "id"),
                   at<std::int64_t>(task, "tasks"), at<std::int64_t>(task, "attempt")};
  }
  if (const Json& tasks = object_at(json, "tasks"); !tasks.is_null()) {
    status.tasks = {at<int>(tasks, "done"),        at<int>(tasks, "failed"),
                    at<int>(tasks, "stale"),       at<int>(tasks, "running"),
                    at<int>(tasks, "not_started"), optional_at<int>(tasks, "stopped").value_or(0)};
  }
  if (const Json& all = object_at(json, "attempts"); !all.is_null()) {
    status.attempts = {at<int>(all, "count"), at<double>(all, "elapsed"),
                       optional_at<int>(all, "more")};
  }
  status.host = optional_at<std::string>(json, "host").value_or("");
  status.pid = optional_at<int>(json, "pid").value_or(0);
  status.allocation = optional_at<std::string>(json, "allocation").value_or("");
  status.attempt = optional_at<std::int64_t>(json, "attempt").value_or(0);
  status.time_to_stop = optional_at<double>(json, "time_to_stop");
  status.exit_code = optional_at<int>(json, "exit_code");
  status.failed_tasks = task_ids_at(json, "failed_tasks");
  status.stale_tasks = task_ids_at(json, "stale_tasks");
  status.stopped_tasks = task_ids_at(json, "stopped_tasks");
  status.eta = optional_at<double>(json, "eta");
  status.eta_low = optional_at<double>(json, "eta_low");
  status.eta_high = optional_at<double>(json, "eta_high");
  if (const Json& run = object_at(json, "earlier_run"); !run.is_null())
    status.earlier_run = {at<double>(run, "time"), at<double>(run, "elapsed"),
                          optional_at<bool>(run, "same_arguments").value_or(true)};
  if (const Json& use = object_at(json, "time_use"); !use.is_null())
    status.time_use = time_use_of(use);
  for (const Json& step : list_at(json, "steps")) {
    status.steps.push_back({at<std::string>(step, "name"),
                            enum_of(at<std::string>(step, "state"), state_names, State::idle),
                            optional_at<int>(step, "exit_code"), at<double>(step, "elapsed")});
  }
  status.cause = optional_at<std::string>(json, "cause").value_or("");
  status.program = optional_at<std::string>(json, "program").value_or("");
  status.omitted_bars = optional_at<int>(json, "omitted_bars").value_or(0);
  status.script = optional_at<std::string>(json, "script").value_or("");
  return status;
}

}  // namespace rankbar::detail
