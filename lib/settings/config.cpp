#include "settings/config.hpp"

#include "os/format.hpp"
#include "record/limits.hpp"
#include "settings/table.hpp"

namespace rankbar::detail {
namespace {

/// A setting that was given in code, as its variable would hold it.
template <class Value>
std::string text_in_code(const Settings& settings, std::optional<Value> Settings::*field) {
  const std::optional<Value>& value = settings.*field;
  if (!value) return "";
  if constexpr (std::is_same_v<Value, Display>) {
    return std::string(display_names.at(static_cast<std::size_t>(*value)));
  } else {
    return format_text("{}", *value);
  }
}

}  // namespace

Config configure(const Settings& settings, const Variables& variables) {
  Config config;
  config.name = settings.name.substr(0, limits::name_bytes);
  for_each_setting([&](const char* name, auto member, auto field, auto parse, const char* problem,
                       UsedBy /*used_by*/) {
    Config::Given& given = config.given[name];
    if constexpr (!std::is_null_pointer_v<decltype(field)>)
      given.text = text_in_code(settings, field);
    given.text = variables(name).value_or(given.text);
    if (given.text.empty()) return;
    if (const auto value = parse(given.text)) {
      config.*member = *value;
    } else {
      given.complaint = format_text(R"({}="{}" {})", name, given.text.substr(0, 200), problem);
    }
  });
  return config;
}

}  // namespace rankbar::detail
