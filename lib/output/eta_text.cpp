#include "output/eta_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

constexpr double minute = 60;
constexpr double hour = 60 * minute;
constexpr double day = 24 * hour;
constexpr double year = 365.25 * day;

/// The coarsest round step that is no longer than `limit`.
double step_within(double limit) {
  constexpr std::array steps{1.0,        5.0,         10.0,        30.0,    minute,
                             5 * minute, 10 * minute, 30 * minute, hour,    6 * hour,
                             12 * hour,  day,         5 * day,     10 * day};
  if (limit >= year / 10) return year * std::pow(10, std::floor(std::log10(limit / year)));
  return *(std::upper_bound(steps.begin() + 1, steps.end(), limit) - 1);
}

/// The rounding step: about half the range, but between a thirtieth and a quarter of the time.
double step_for(double seconds, double range) {
  return step_within(std::clamp(range / 2, seconds / 30, seconds / 4));
}

double rounded(double seconds, double step) {
  return std::max(1.0, std::round(seconds / step) * step);
}

/// Like `duration_text`, without a second unit that is zero.
std::string text_of(double seconds) {
  if (seconds < minute) return format_text("{:.0f}s", seconds);
  std::string text = duration_text(seconds);
  if (seconds < year && text.compare(text.size() - 3, 2, "00") == 0) text.resize(text.size() - 3);
  return text;
}

/// What to show next: `target` if it has fallen, or has risen by more than `slack`.
double follow(double shown, double target, double step, double slack) {
  const double next = rounded(target, step);
  const bool fallen = next < shown && target < shown - step / 2;
  return fallen || target > shown + slack ? next : shown;
}

bool usable(std::optional<double> seconds) { return seconds && std::isfinite(*seconds); }

}  // namespace

EtaText EtaWriter::write(const BarStatus& bar, const EtaWriter* inner) {
  if (bar.pass != pass_ || !usable(bar.eta)) shown_.reset();
  pass_ = bar.pass;
  if (!bar.eta || !usable(bar.eta)) return {};

  const double eta = std::max(0.0, *bar.eta);
  const double low = usable(bar.eta_low) ? std::clamp(bar.eta_low.value_or(0), 0.0, eta) : eta;
  const double high = usable(bar.eta_high) ? std::max(bar.eta_high.value_or(0), eta) : eta;
  const double range = high - low;
  const double step = step_for(eta, range);
  const double low_step = std::min(step, step_for(low, range));
  const double high_step = std::max(step, step_for(high, 0));
  if (!shown_) shown_ = {rounded(eta, step), rounded(low, low_step), rounded(high, high_step)};

  Shown& shown = *shown_;
  const double slack = step + std::min(range / 2, eta / 4);
  shown.figure = follow(shown.figure, eta, step, slack);
  if (inner != nullptr && inner->shown_)
    shown.figure = std::max(shown.figure, inner->shown_->figure);
  shown.low = std::min(follow(shown.low, low, low_step, slack), shown.figure);
  shown.high = std::max(follow(shown.high, high, high_step, slack + high_step), shown.figure);

  EtaText text{text_of(shown.figure), ""};
  // A narrow range adds nothing to the figure. The two thresholds (hysteresis) prevent flicker.
  shown.ranged = range > (shown.ranged ? 0.07 : 0.14) * eta && range > (shown.ranged ? 2 : 4);
  if (shown.ranged && shown.low < shown.high)
    text.range = text_of(shown.low) + "-" + text_of(shown.high);
  return text;
}

EtaText EtaWriter::write_job(const Status& status, const EtaWriter* inner) {
  BarStatus job;
  std::tie(job.eta, job.eta_low, job.eta_high) =
      std::tie(status.eta, status.eta_low, status.eta_high);
  return write(job, inner);
}

std::vector<BarId> ids_of(const std::vector<BarStatus>& bars) {
  std::map<std::string_view, int> seen;
  std::vector<BarId> ids;
  ids.reserve(bars.size());
  for (const BarStatus& bar : bars) ids.emplace_back(bar.name, seen[bar.name]++);
  return ids;
}

std::vector<EtaText> EtaWriters::write(const std::vector<BarStatus>& bars) {
  const std::vector<BarId> ids = ids_of(bars);
  std::vector<std::size_t> order;  // soonest first
  for (std::size_t i = 0; i < bars.size(); ++i) {
    if (usable(bars[i].eta)) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(bars[i].eta, ~i); });
  std::map<BarId, EtaWriter> kept;
  std::vector<EtaText> texts(bars.size());
  const EtaWriter* sooner = nullptr;
  for (const std::size_t i : order) {
    EtaWriter& writer = kept[ids[i]] = writers_[ids[i]];
    texts[i] = writer.write(bars[i], std::exchange(sooner, &writer));
  }
  last_to_end_ = sooner != nullptr ? *sooner : EtaWriter();
  writers_ = std::move(kept);
  return texts;
}

}  // namespace rankbar::detail
