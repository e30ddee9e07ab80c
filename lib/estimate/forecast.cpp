#include "estimate/forecast.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "estimate/pass_totals.hpp"

namespace rankbar::detail {
namespace {

constexpr double z80 = 1.2816;

double real(Count count) { return static_cast<double>(count); }

/// How many times slower than the other ranks this one is, if that is beyond doubt.
std::optional<double> slowness(const ForecastRecord& own, const ForecastRecord& pool) {
  const double others = real(pool.counts.paced) - 1;
  if (others < 1) return std::nullopt;
  const double their_speed = (pool.reals.speed - own.reals.speed) / others;
  const double doubt = std::sqrt(own.reals.noise + pool.reals.noise / (others * others));
  const double needed = 3 + std::sqrt(2 * std::log(others + 1));
  if (their_speed < 1.5 * own.reals.speed || their_speed - own.reals.speed < needed * doubt) {
    return std::nullopt;
  }
  return their_speed / own.reals.speed;
}

Eta around(double expected, double relative_error) {
  const double spread = std::exp(z80 * std::min(relative_error, 2.0));
  return {expected, expected / spread, expected * spread};
}

}  // namespace

void project(PassRecord& own, const PassRecord& pool, int rank) {
  ForecastRecord& forecast = own.forecast;
  if (work_of(own) == Work::queue) return;
  if (own.counts.unsized > 0 && !own.peaks.source && pool.counts.with_total > 0) {
    // Shards are cut to be alike, so the others' totals are evidence of this one's.
    const double mean_total = real(pool.counts.total) / real(pool.counts.with_total);
    forecast.counts.sized = 1;
    forecast.reals.length = std::max(mean_total, real(own.counts.count));
    forecast.reals.left = forecast.reals.length - real(own.counts.count);
  }
  const bool knows_length = own.counts.with_total > 0 || forecast.counts.sized > 0;
  if (!knows_length || own.counts.overrunning > 0) return;
  if (forecast.reals.left > 0 && forecast.counts.paced == 0) return;

  forecast.counts.timed = 1;
  if (forecast.reals.left == 0) return;
  const Eta eta = around(forecast.reals.left / forecast.reals.speed,
                         std::sqrt(forecast.reals.noise) / forecast.reals.speed);
  forecast.futures = {static_cast<float>(eta.expected), static_cast<float>(eta.low),
                      static_cast<float>(eta.high)};
  forecast.peaks.last = {eta.expected, rank};
  if (const auto factor = slowness(forecast, pool.forecast)) {
    forecast.peaks.slow = {eta.expected, rank, *factor};
  }
}

std::optional<Eta> conclude(const PassRecord& merged) {
  const ForecastRecord& forecast = merged.forecast;
  if (work_of(merged) != Work::queue) {
    if (forecast.counts.timed < merged.running()) return std::nullopt;
    return Eta{forecast.futures[0], forecast.futures[1], forecast.futures[2]};
  }
  const auto length = merged.peaks.total ? real(*merged.peaks.total) : estimate_length(merged);
  if (!length || forecast.reals.speed <= 0) return std::nullopt;
  return around(std::max(0.0, *length - real(count_of(merged))) / forecast.reals.speed,
                std::sqrt(forecast.reals.noise) / forecast.reals.speed);
}

std::optional<double> estimate_length(const PassRecord& merged) {
  const ForecastRecord& forecast = merged.forecast;
  switch (work_of(merged)) {
    case Work::shard:
      if (forecast.counts.sized < merged.counts.unsized) return std::nullopt;
      return real(merged.counts.total) + real(merged.counts.found) + forecast.reals.length;
    case Work::lockstep:
      if (forecast.counts.sized == 0) return std::nullopt;
      return forecast.reals.length / real(forecast.counts.sized);
    case Work::queue:
      if (!merged.peaks.source || merged.reals.covered <= 0) return std::nullopt;
      return real(count_of(merged)) * std::max(1.0, *merged.peaks.source / merged.reals.covered);
  }
  return std::nullopt;
}

}  // namespace rankbar::detail
