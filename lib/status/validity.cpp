#include "status/validity.hpp"

#include <algorithm>

namespace rankbar::detail {

std::optional<double> fraction_by_count(const BarStatus& bar) {
  if (!bar.total) return std::nullopt;
  if (bar.count >= *bar.total && !bar.estimated) return 1;
  const double fraction =
      static_cast<double>(bar.count) / std::max(1.0, static_cast<double>(*bar.total));
  return std::min(fraction, bar.estimated ? 0.999 : 1 - 0x1p-53);
}

bool ended_short(const BarStatus& bar) {
  return bar.state == State::done && bar.fraction.value_or(1) < 1;
}

const Alert* stall_of(const Status& status) {
  const auto found = std::ranges::find_if(status.alerts, [](const Alert& alert) {
    return alert.kind == "stalled" || alert.kind == "silent";
  });
  return status.state == State::running && found != status.alerts.end() ? &*found : nullptr;
}

bool has_diverged(const Status& status) {
  return std::ranges::count(status.alerts, "diverged", &Alert::kind) > 0;
}

std::optional<double> standstill_of(const Status& status) {
  std::optional<double> least;
  bool running = false;
  for (const BarStatus& bar : status.bars) {
    if (bar.quiet) least = std::min(*bar.quiet, least.value_or(*bar.quiet));
    if (bar.state != State::running) continue;
    if (bar.rate || !bar.quiet) return std::nullopt;
    running = true;
  }
  return running && least >= shortest_standstill ? least : std::nullopt;
}

void drop_etas(Status& status) {
  status.eta = status.eta_low = status.eta_high = std::nullopt;
  for (BarStatus& bar : status.bars)
    bar.eta = bar.eta_low = bar.eta_high = bar.at_most = std::nullopt;
}

void drop_rates(std::vector<BarStatus>& bars) {
  for (BarStatus& bar : bars) {
    if (bar.state != State::running) continue;
    bar.rate.reset();
    for (auto& [name, counter] : bar.counters) counter.rate.reset();
  }
}

void mark_stale(Status& status) {
  drop_etas(status);
  drop_rates(status.bars);
  for (BarStatus& bar : status.bars) {
    if (bar.state == State::running) bar.state = State::stale;
  }
}

void keep_running(Status& status) {
  status.state = State::running;
  for (BarStatus& bar : status.bars) {
    if (bar.state == State::stale) bar.state = State::running;
  }
}

void count_down(Status& status, double seconds) {
  for (std::optional<double>* left : {&status.time_left, &status.time_to_stop}) {
    if (*left) *left = std::max(0.0, **left - seconds);
  }
}

}  // namespace rankbar::detail
