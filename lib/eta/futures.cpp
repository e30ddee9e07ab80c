#include "eta/futures.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

constexpr std::size_t draws = std::tuple_size_v<ForecastRecord::Futures>;
constexpr std::size_t unlikely = draws / 4;  // samples in which a predicted pause is wrong
using Normals = std::array<double, draws>;

/// SplitMix64. Ranks and readers must draw alike, and std distributions vary between libraries.
std::uint64_t next_random(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// One standard normal number from each of `draws` equally likely slices, in rising order.
/// `place()` gives the position within a slice, from 0 to 1.
template <class Place>
Normals stratified(Place place) {
  Normals normals{};
  for (std::size_t i = 0; i < draws / 2; ++i) {
    normals[i] = normal_quantile((static_cast<double>(i) + place()) / draws);
    normals[draws - 1 - i] = -normals[i];
  }
  return normals;
}

/// The position in each slice is random, so that some of very many ranks reach far into the tail.
Normals normals_of(int rank) {
  auto state = static_cast<std::uint64_t>(rank);
  Normals normals =
      stratified([&] { return (static_cast<double>(next_random(state) >> 12) + 0.5) * 0x1p-52; });
  for (std::size_t i = draws - 1; i > 0; --i) {
    std::swap(normals[i], normals[next_random(state) % (i + 1)]);
  }
  return normals;
}

double deviation(double variance) { return std::sqrt(std::log1p(std::clamp(variance, 0.0, 2.0))); }

/// A negative delay leaves at least a tenth of the work, so a stopped job's ETA never reaches zero.
double with_delay(double work, double delay) { return std::max(work + delay, work / 10); }

}  // namespace

double TimeLeft::median() const { return with_delay(work, delay + likely_pauses); }

ForecastRecord::Futures draw_futures(const TimeLeft& time, int rank) {
  static const Normals common = stratified([] { return 0.5; });
  const Normals own = time.own_variance > 0 ? normals_of(rank) : Normals{};
  const double total = time.own_variance + time.common_variance;
  const double scale = total > 0 ? deviation(total) / std::sqrt(total) : 0;
  const double own_deviation = scale * std::sqrt(time.own_variance);
  const double common_deviation = scale * std::sqrt(time.common_variance);
  ForecastRecord::Futures futures{};
  for (std::size_t i = 0; i < draws; ++i) {
    const double work = time.work * std::exp(own_deviation * own[i] + common_deviation * common[i]);
    const double pauses =
        (i >= unlikely ? time.likely_pauses : 0) + (i >= draws - unlikely ? time.risk : 0);
    futures[i] = to_peak(with_delay(work, time.delay + pauses));
  }
  return futures;
}

Eta eta_of(ForecastRecord::Futures futures) {
  std::ranges::sort(futures);
  const auto quantile = [&](double share) {
    const double place = share * draws - 0.5;
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(double{futures[below]}, double{futures[below + 1]}, place - std::floor(place));
  };
  // The mean of the middle half is a steadier estimate of the median than that of the middle two.
  const double middle = std::accumulate(futures.begin() + unlikely, futures.end() - unlikely, 0.0) /
                        (draws - 2 * unlikely);
  return {middle, quantile(0.1), quantile(0.9)};
}

}  // namespace rankbar::detail
