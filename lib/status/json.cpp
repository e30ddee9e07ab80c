#include <nlohmann/json.hpp>

#include "status/json.hpp"

#include "os/thread_state.hpp"
#include "status/fields.hpp"
#include "text/state_names.hpp"

namespace rankbar {
namespace {

using Json = nlohmann::ordered_json;

using detail::Presence;

void add_field(Json& object, const char* key, Json value, Presence presence) {
  const bool is_left_empty =
      presence != Presence::required && presence != Presence::optional &&
      // NOLINTNEXTLINE(readability-container-size-empty): `empty` is false for any JSON string
      (value == 0 || value == "");
  if (is_left_empty && presence == Presence::omitted_if_empty) return;
  object[key] = is_left_empty ? Json() : std::move(value);
}

template <class T>
Json json_of(const T& value);

template <class T>
Json json_of(const std::optional<T>& value) {
  return value ? json_of(*value) : Json();
}

template <class T>
Json json_of(const std::vector<T>& values) {
  Json list = Json::array();
  for (const T& value : values) list.push_back(json_of(value));
  return list;
}

template <class T>
Json json_of(const std::map<std::string, T>& values) {
  Json object = Json::object();
  for (const auto& [name, value] : values) object[name] = json_of(value);
  return object;
}

template <class Map>
Json json_of(const detail::Gauges<Map>& gauges) {
  return json_of(gauges.values);
}

Json json_of(const std::tuple<const State&, const std::string&>& state) {
  const auto& [known, unknown] = state;
  return unknown.empty() ? detail::name_of(known) : std::string_view(unknown);
}

template <class T>
Json json_of(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return detail::name_of(value);
  } else if constexpr (std::is_aggregate_v<T>) {
    Json object = Json::object();
    detail::for_each_field(value, [&](const char* key, const auto& member, Presence presence) {
      add_field(object, key, json_of(member), presence);
    });
    return object;
  } else {
    return value;
  }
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
  return one_line(json_of(status));
}

}  // namespace rankbar
