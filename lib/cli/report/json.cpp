#include <nlohmann/json.hpp>

#include "alerts/time_limit.hpp"
#include "cli/report/report.hpp"
#include "record/numbers.hpp"
#include "status/json.hpp"
#include "status/time_use.hpp"
#include "text/state_names.hpp"

namespace rankbar::cli {
namespace {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json loss_json(const Loss& loss) {
  constexpr double hour = 3600;
  Json ranks = Json::array();
  for (const Straggler& one : loss.ranks)
    ranks.push_back(
        {{"rank", one.rank}, {"host", one.host}, {"core_hours", one.core_seconds / hour}});
  Json hosts = Json::object();
  for (const auto& [host, seconds] : loss.hosts) hosts[host] = seconds / hour;
  return {{"core_hours", loss.core_seconds / hour}, {"ranks", ranks}, {"hosts", hosts}};
}

Json goodput_json(const Goodput& goodput) {
  Json parts = Json::object();
  for (std::size_t part = 0; part < goodput.parts.size(); ++part)
    parts[Goodput::names[part].key] = or_null(goodput.parts[part]);
  const double progress = goodput.parts[Goodput::progress].value_or(0);
  return {{"share", goodput.seconds > 0 ? progress / goodput.seconds : 0},
          {"seconds", goodput.seconds},
          {"parts", parts},
          {"steps_redone", or_null(goodput.steps_redone)},
          {"queued", goodput.queued}};
}

}  // namespace

std::string report_json(const Report& report) {
  using namespace detail;
  const Status& now = report.history.now;
  Json bars = Json::array();
  for (const auto& [name, seconds, last] : report.bars)
    bars.push_back({{"name", name}, {"seconds", or_null(seconds)}});
  Json losses = Json::object();
  for (const char* kind : {loss_waiting, loss_finished_early, loss_stalled})
    losses[kind] = report.losses.contains(kind) ? loss_json(report.losses.at(kind)) : Json();
  Json alerts = Json::array();
  for (const auto& [alert, raised, cleared] : report.alerts) {
    const Json whole = Json::parse(alert_json(alert, now));
    Json json = {{"raised", or_null(raised)}, {"cleared", or_null(cleared)}};
    for (const char* key : {"kind", "text", "ranks", "hosts", "stacks"}) json[key] = whole[key];
    alerts.push_back(std::move(json));
  }
  Json ask;
  if (const auto& time = report.time_to_ask)
    ask = {
        {"seconds", time->seconds}, {"option", time_option(time->seconds)}, {"basis", time->basis}};
  const Json json = {
      {"schema", 1},
      {"core_hours", report.core_seconds ? Json(*report.core_seconds / 3600) : Json()},
      {"bars", bars},
      {"phases", report.phases.empty() ? Json() : Json(report.phases)},
      {"losses", losses},
      {"goodput", report.goodput ? goodput_json(*report.goodput) : Json()},
      {"alerts", alerts},
      {"time_to_ask", ask},
      {"runs_left_out", report.history.runs_left_out},
      {"status", Json::parse(to_json(now))}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace rankbar::cli
