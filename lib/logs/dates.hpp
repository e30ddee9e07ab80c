#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "logs/group.hpp"

namespace rankbar::cli {

/// Climate models also use years of twelve equal months, or without leap days.
enum class Calendar { gregorian, days_360, days_365 };

Calendar calendar_in(const Facts& facts);

/// Seconds since 1970 in that calendar, by the first of strptime's `formats` that fits. %N stands
/// for a whole number of any length that holds the year, month and day, as in 10102, and then the
/// seconds of the day.
std::optional<double> date_in(std::string_view text, const std::vector<std::string>& formats,
                              Calendar calendar = Calendar::gregorian);

/// "2016-08-29 09:30:00"
std::string date_text(double date, Calendar calendar);

/// The date that the facts from `year` on give in parts, such as Group::end_year and the next five.
std::optional<double> date_from_parts(const Facts& facts, Group year);

/// `start` plus the facts from Group::run_years on. Nothing if they add no time.
std::optional<double> date_after_run(double start, const Facts& facts);

/// Seconds from "93.5", "1:51:51" or "51:51".
std::optional<double> duration_in(std::string_view text);

}  // namespace rankbar::cli
