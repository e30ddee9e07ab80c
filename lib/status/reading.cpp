#include "status/reading.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "os/format.hpp"
#include "record/limits.hpp"
#include "status/fields.hpp"
#include "status/validity.hpp"
#include "text/state_names.hpp"

namespace rankbar::detail {
namespace {

using Json = nlohmann::json;

[[noreturn]] void refuse(const char* key, std::string_view problem) {
  throw std::runtime_error(format_text(R"(is not a Status of rankbar's: "{}" {})", key, problem));
}

/// `unknown` stands for a name from a later release.
template <class Enum, class Names>
Enum enum_of(const std::string& name, const Names& names, Enum unknown) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? unknown : static_cast<Enum>(found - names.begin());
}

/// Reads the value of one key into a member of any type.
class FieldReader {
 public:
  explicit FieldReader(const char* key) : key_(key) {}

  template <class Struct>
  static void read_fields(const Json& object, Struct& into) {
    for_each_field(into, [&](const char* key, auto&& member, Presence presence) {
      const auto found = object.find(key);
      if (found != object.end() && !found->is_null()) return FieldReader(key).read(*found, member);
      if (presence == Presence::required) refuse(key, "is missing");
    });
  }

  template <class T>
  void read(const Json& json, T& into) const {
    if constexpr (std::is_integral_v<T>) {
      require(
          json.is_number_unsigned() && json.get<std::uint64_t>() <= std::numeric_limits<T>::max(),
          "is not a count");
      json.get_to(into);
    } else {
      require(json.is_object(), "is not an object");
      read_fields(json, into);
    }
  }

  void read(const Json& json, bool& into) const {
    require(json.is_boolean(), "is not true or false");
    json.get_to(into);
  }

  void read(const Json& json, double& into) const {
    require(json.is_number() && json >= 0, "is not a number of 0 or more");
    json.get_to(into);
  }

  void read(const Json& json, std::string& into) const {
    require(json.is_string(), "is not text");
    json.get_to(into);
  }

  void read(const Json& json, Work& into) const {
    into = enum_of(text_of(json), work_names, Work::shard);
  }

  /// An unknown state says nothing of progress or of an end.
  void read(const Json& json, State& into) const {
    into = enum_of(text_of(json), state_names, State::idle);
  }

  void read(const Json& json, std::tuple<State&, std::string&>& into) const {
    auto& [state, unknown] = into;
    read(json, state);
    if (text_of(json) != name_of(state)) unknown = text_of(json);
  }

  void read(const Json& json, std::pair<int, int>& range) const {
    const auto is_rank = [](const Json& end) {
      return end.is_number_unsigned() && end < limits::ranks;
    };
    require(json.is_array() && json.size() == 2 && std::ranges::all_of(json, is_rank) &&
                json[0] <= json[1],
            "is not a list of first and last ranks");
    json.get_to(range);
  }

  void read(const Json& json, BarStatus& bar) const {
    require(json.is_object(), "is not an object");
    read_fields(json, bar);
    if (!json.contains("fraction")) bar.fraction = fraction_by_count(bar);
    if (bar.fraction > 1) refuse("fraction", "is more than 1");
  }

  template <class T>
  void read(const Json& json, std::optional<T>& into) const {
    if (!json.is_null()) read(json, into.emplace());
  }

  template <class T>
  void read(const Json& json, std::vector<T>& into) const {
    require(json.is_array(), "is not a list");
    for (const Json& each : json) {
      T& element = into.emplace_back();
      if constexpr (std::is_same_v<T, Alert>)
        element.id = std::ssize(into) - 1;  // unless it has one
      read(each, element);
    }
  }

  template <class T>
  void read(const Json& json, std::map<std::string, T>& into) const {
    require(json.is_object(), "is not an object");
    for (const auto& [name, each] : json.items()) read(each, into[name]);
  }

  template <class Map>
  void read(const Json& json, Gauges<Map>& into) const {
    require(json.is_object(), "is not an object");
    for (const auto& [name, value] : json.items())
      into.values[name] = value.is_number() ? value.template get<double>() : std::nan("");
  }

 private:
  void require(bool holds, std::string_view problem) const {
    if (!holds) refuse(key_, problem);
  }

  std::string text_of(const Json& json) const {
    std::string text;
    read(json, text);
    return text;
  }

  const char* key_;
};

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
  // Another schema may have other keys.
  if (const auto schema = json.find("schema");
      schema != json.end() && schema->is_number_unsigned() && *schema != status.schema) {
    throw std::runtime_error(
        format_text("has schema {}, and this rankbar reads only {}; use a newer one",
                    schema->dump(), status.schema));
  }
  status.period = 10;  // unless the file says so
  FieldReader::read_fields(json, status);
  return status;
}

}  // namespace rankbar::detail
