#include "alerts/time_limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

/// As sbatch takes it, rounded up to a minute.
std::string time_option(double seconds) {
  const auto minutes = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e15) / 60));
  const std::string clock = fmt::format("{:02}:{:02}:00", minutes / 60 % 24, minutes % 60);
  return minutes < 1440 ? "--time=" + clock : fmt::format("--time={}-{}", minutes / 1440, clock);
}

}  // namespace

const BarStatus* last_to_end(const std::vector<BarStatus>& bars) {
  const auto last = std::ranges::max_element(bars, {}, &BarStatus::eta);
  return last != bars.end() && last->eta ? &*last : nullptr;
}

std::optional<Finding> find_time_limit(const std::vector<BarStatus>& bars, double used,
                                       double left) {
  const BarStatus* bar = last_to_end(bars);
  if (bar == nullptr || *bar->eta <= left) return std::nullopt;
  // A close call is worth a word only once the ETA has had some time to settle.
  const bool settled = bar->elapsed >= std::min(300.0, 0.1 * (bar->elapsed + *bar->eta));
  if (!settled && bar->eta_low.value_or(0) <= left) return std::nullopt;

  std::string reach;
  if (bar->fraction) {
    const double done = *bar->fraction;
    reach = fmt::format(" will get to about {:.0f}% and",
                        std::min(99.0, std::floor(100 * (done + (1 - done) * left / *bar->eta))));
  }
  return Finding{
      .kind = AlertKind::time_limit,
      .ranks = {},
      .text = fmt::format("{}{} will not finish in the {} that the job has left; it needs {}",
                          in_quotes(bar->name), reach, duration_text(left),
                          time_option(1.05 * (used + bar->eta_high.value_or(*bar->eta)))),
      .hold = 3,
      .linger = 20};
}

}  // namespace rankbar::detail
