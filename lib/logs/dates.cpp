#include "logs/dates.hpp"

#include <chrono>
#include <cmath>
#include <cstdio>
#include <ctime>

#include "logs/position.hpp"
#include "os/format.hpp"

namespace rankbar::cli {
namespace {

constexpr double seconds_in_a_day = 86400;

/// The year, the month from 1, the day from 1, the hour, the minute and the second.
using DateParts = std::array<double, 6>;

double days_before(int year, int month, Calendar calendar) {
  namespace chrono = std::chrono;
  if (calendar == Calendar::days_360) return 360.0 * (year - 1970) + 30 * (month - 1);
  const bool has_leap_days = calendar == Calendar::gregorian;
  const chrono::sys_days first = chrono::year(has_leap_days ? year : 1970) / month / 1;
  return static_cast<double>(first.time_since_epoch().count()) +
         (has_leap_days ? 0 : 365.0 * (year - 1970));
}

/// A part may be past its range, as in month 14.
double date_of(const DateParts& parts, Calendar calendar) {
  const auto months = static_cast<int>(std::clamp(12 * parts[0] + parts[1] - 1, 0.0, 12 * 32000.0));
  return (days_before(months / 12, months % 12 + 1, calendar) + parts[2] - 1) * seconds_in_a_day +
         3600 * parts[3] + 60 * parts[4] + parts[5];
}

DateParts parts_of(double date, Calendar calendar) {
  // The mean length of a month leads to within one of the right month.
  const double year = calendar == Calendar::days_360   ? 360
                      : calendar == Calendar::days_365 ? 365
                                                       : 365.2425;
  double months = 12 * 1970 + std::floor(12 * date / seconds_in_a_day / year) + 1;
  for (int i = 0; i < 2 && date_of({0, months + 1, 1}, calendar) > date; ++i) --months;
  const double rest = date - date_of({0, months + 1, 1}, calendar);
  return {std::floor(months / 12),
          std::fmod(months, 12) + 1,
          std::floor(rest / seconds_in_a_day) + 1,
          std::floor(std::fmod(rest, seconds_in_a_day) / 3600),
          std::floor(std::fmod(rest, 3600) / 60),
          std::fmod(rest, 60)};
}

std::optional<DateParts> parts_in(const std::string& text, const std::string& format) {
  if (format == "%N") {
    double day = 0;
    double seconds = 0;
    if (text.find_first_not_of("0123456789. ") != std::string::npos ||
        std::sscanf(text.c_str(), "%lf %lf", &day, &seconds) < 1)
      return std::nullopt;
    return DateParts{std::floor(day / 10000),
                     std::floor(std::fmod(day, 10000) / 100),
                     std::fmod(day, 100),
                     0,
                     0,
                     seconds};
  }
  std::tm time{};
  time.tm_mday = 1;
  const char* rest = strptime(text.c_str(), format.c_str(), &time);
  if (rest == nullptr) return std::nullopt;
  const double fraction = *rest == '.' ? std::strtod(rest, nullptr) : 0;
  return DateParts{time.tm_year + 1900.0, time.tm_mon + 1.0, time.tm_mday + 0.0,
                   time.tm_hour + 0.0,    time.tm_min + 0.0, time.tm_sec + fraction};
}

std::optional<double> part(const Facts& facts, Group first, std::size_t index) {
  return facts[static_cast<Group>(static_cast<std::size_t>(first) + index)];
}

}  // namespace

Calendar calendar_in(const Facts& facts) {
  if (facts[Group::days_360]) return Calendar::days_360;
  return facts[Group::days_365] ? Calendar::days_365 : Calendar::gregorian;
}

std::optional<double> date_in(std::string_view text, const std::vector<std::string>& formats,
                              Calendar calendar) {
  const std::string terminated(text);
  for (const std::string& format : formats) {
    const std::optional<DateParts> parts = parts_in(terminated, format);
    if (parts && std::isfinite(date_of(*parts, calendar))) return date_of(*parts, calendar);
  }
  return std::nullopt;
}

std::string date_text(double date, Calendar calendar) {
  const DateParts parts = parts_of(date, calendar);
  return detail::format_text("{:04.0f}-{:02.0f}-{:02.0f} {:02.0f}:{:02.0f}:{:02.0f}", parts[0],
                             parts[1], parts[2], parts[3], parts[4], std::floor(parts[5]));
}

std::optional<double> date_from_parts(const Facts& facts, Group year) {
  if (!facts[year]) return std::nullopt;
  DateParts parts{0, 1, 1};
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = part(facts, year, i).value_or(parts[i]);
  return date_of(parts, calendar_in(facts));
}

std::optional<double> date_after_run(double start, const Facts& facts) {
  DateParts parts = parts_of(start, calendar_in(facts));
  for (std::size_t i = 0; i < parts.size(); ++i)
    parts[i] += part(facts, Group::run_years, i).value_or(0);
  const double end = date_of(parts, calendar_in(facts));
  return end > start ? std::optional(end) : std::nullopt;
}

std::optional<double> duration_in(std::string_view text) {
  double seconds = 0;
  for (std::size_t colon = 0; colon != std::string_view::npos; text.remove_prefix(colon + 1)) {
    colon = text.find(':');
    const std::optional<double> field = position_in(text.substr(0, colon), Measure::time);
    if (!field) return std::nullopt;
    seconds = 60 * seconds + *field;
  }
  return seconds;
}

}  // namespace rankbar::cli
