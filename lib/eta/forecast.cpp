#include "eta/forecast.hpp"

#include <algorithm>
#include <cmath>

#include "eta/cost_model.hpp"
#include "eta/length.hpp"
#include "eta/pooling.hpp"
#include "record/numbers.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {
namespace {

using Reals = ForecastRecord::Reals;

/// No machine's speed is steadier than 1%, however steady it has been so far.
constexpr double least_variance = square(0.01);
constexpr double slow_factor = 1.5;
constexpr double surely_slow_factor = 1.25;  // least factor after allowing for noise
constexpr double steps_to_judge = 8;

/// The mean Scatter over the ranks, with the sampling error taken out of the run variance.
Scatter scatter_in(const Reals& reals) {
  const double ranks = reals.ranks_with_cost();
  if (ranks < 1) return {};
  const Scatter mean{std::max(0.0, reals.noise) / ranks, reals.run_variance / ranks};
  return {mean.noise, mean.clear_run_variance(ranks)};
}

/// From 0 to 1. It is 0.5 when the mean cost so far is uncertain by 10%.
double unevenness(const Scatter& scatter) {
  return standing_out(std::sqrt(scatter.total()), square(0.1));
}

/// Runs occur at every length, so the run variance grows with how far ahead the forecast looks.
double run_variance_over(double run_variance, double horizon) {
  return run_variance * (1 + 2 * std::log1p(horizon));
}

/// One rank's cost beside the pool's, in the same unit.
struct Costs {
  Moments own;
  Moments pool;
  Scatter own_scatter;
  Scatter pool_scatter;
  double steps = 0;

  Costs(const ForecastRecord& rank, const ForecastRecord& all, bool in_source)
      : own_scatter(scatter_in(rank.reals)), steps(rank.own.steps) {
    const auto unit = in_source ? &Reals::source_cost : &Reals::item_cost;
    own = rank.reals.*unit;
    pool = all.reals.*unit;
    pool_scatter = pool.ranks > 0 ? scatter_in(all.reals) : own_scatter;
    if (own.ranks == 0) own_scatter = pool_scatter;
  }
};

/// How many times slower than the other ranks this one is, if noise cannot explain it.
std::optional<double> slowness(const Costs& costs) {
  const RankDistribution rest = RankDistribution::without(costs.own, costs.pool);
  if (costs.steps < steps_to_judge || rest.ranks < 1) return std::nullopt;
  const double behind = costs.own.sum - rest.mean;
  if (behind < std::log(slow_factor) || square(behind) < rest.variance) return std::nullopt;
  const auto variance = [](const Scatter& scatter) {
    return scatter.noise + run_variance_over(scatter.run_variance, 10);
  };
  const double deviation = std::sqrt(
      std::max(variance(costs.own_scatter), variance(costs.pool_scatter)) * (1 + 1 / rest.ranks));
  // The unluckiest of n healthy ranks is about sqrt(2 ln n) deviations out.
  const double needed = 2 + std::sqrt(2 * std::log(rest.ranks + 1));
  if (behind - needed * deviation < std::log(surely_slow_factor)) return std::nullopt;
  return std::exp(behind);
}

/// A drift that is lost in each rank's noise may be significant in the mean over all ranks. Returns
/// the shift of the log cost, and the variance of that shift.
std::pair<double, double> common_drift(const Reals& pool, double independent_ranks,
                                       double horizon) {
  const double ranks = pool.ranks_with_cost();
  if (ranks < 2) return {0, 0};
  const double trend = pool.trend / ranks;
  // With independent costs, the rise of a fitted line has 12 times the variance of their mean.
  const double chance = (12 * std::max(0.0, pool.noise) + 4 * std::max(0.0, pool.run_variance)) /
                        ranks / independent_ranks;
  const double trust = standing_out(trend, square(3) * chance);
  // It could equally be a single change of speed, so extrapolate only half as far.
  const double shift = follow_drift(trend, horizon / 2);
  return {trust * shift, trust * square(shift / 2)};
}

/// The whole job may change speed, and more so if its run variance is high. Run variance that may
/// be sampling error also counts, with less weight.
double common_variance(const Reals& reals) {
  const double raw_run_variance =
      std::max(0.0, reals.run_variance) / std::max(1.0, reals.ranks_with_cost());
  return least_variance + raw_run_variance + 2 * scatter_in(reals).run_variance;
}

double progress_of(const PassRecord& pass, const Remainder& left) {
  return left.in_source ? pass.reals.covered - pass.reals.skipped_source
                        : real(pass.counts.count - pass.counts.initial) - pass.reals.skipped_items;
}

double horizon_of(double left, double done) {
  return done > 0 ? std::clamp(left / done, 1e-6, 1e6) : 10;
}

/// A rank in a temporary run of costly items predicts a far later end than the others. So its
/// `work` is pulled down toward what it would take at the whole job's mean cost, more strongly the
/// larger its `cost_variance`. Unlike the pooled costs, that mean includes the finished ranks.
/// Returns the logarithm of the factor to apply.
double pull_to_job_mean(double work, const Remainder& left, const PassRecord& pool,
                        double cost_variance, double uneven) {
  const double done = progress_of(pool, left);
  if (pool.counts.opened < 2 || pool.running() < 1 || !(done > 0)) return 0;
  const double cost = *pool.peaks.elapsed * real(pool.counts.opened) / done;
  const auto toward = [&](double from, double ceiling, double variance) {
    if (!(ceiling > 0 && from > ceiling)) return 0.0;
    return standing_out(std::sqrt(cost_variance), variance) *
           std::max(std::log(ceiling / from), -50.0);
  };
  if (!left.in_source) {
    // If all ranks' costs are uneven, a high cost is more likely a run, so pull down sooner.
    return toward(work, cost * left.amount, std::lerp(0.1, 0.01, uneven));
  }

  // If the cost per byte varies with the item size, the cost is mostly per item. A large source
  // then means large items rather than more work, so the mean shard is a ceiling too.
  const Reals& all = pool.forecast.reals;
  cost_variance += std::min(RankDistribution::of(all.source_cost).variance,
                            RankDistribution::of(all.yield).variance) /
                   2;
  const double by_cost = toward(work, cost * left.amount, 0.1);
  const double mean_left = (pool.reals.source - pool.reals.covered) / real(pool.running());
  return by_cost + toward(work * std::exp(by_cost), cost * mean_left, 0.2);
}

std::optional<TimeLeft> time_left(const PassRecord& own, const PassRecord& pool,
                                  const Remainder& left, const Costs& costs) {
  const Reals& all = (pool.forecast.reals.ranks_with_cost() > 0 ? pool : own).forecast.reals;
  const bool shard = work_of(own) == Work::shard;
  const RankDistribution pooled = RankDistribution::of(costs.pool);
  const double horizon = horizon_of(left.amount, progress_of(own, left));
  // A rank's own scatter is a noisy estimate, and nearly useless after only a few steps.
  const double noise = std::max((costs.pool_scatter.noise + costs.own_scatter.noise) / 2,
                                pooled.variance / square(std::max(1.0, costs.steps)));
  const double run_variance =
      (costs.pool_scatter.run_variance + costs.own_scatter.run_variance) / 2;
  const double chance = noise + run_variance_over(run_variance, horizon);
  const auto cost = shrink(costs.own, costs.pool, chance, costs.steps);
  if (!cost) return std::nullopt;

  // Ranks that differ less than their scatter predicts are correlated: `apart` is then below 1.
  const double apart = shard ? std::min(1.0, pooled.variance / (noise + run_variance + 1e-12)) : 0;
  // The pool holds a mean of logarithms, which lies below the logarithm of the mean.
  const double skew = apart * std::min(costs.pool_scatter.noise, 0.1) / 2;
  const double work = to_peak(left.amount * std::exp(cost->value + skew));
  const double own_chance =
      costs.own_scatter.noise + run_variance_over(costs.own_scatter.run_variance, horizon);
  const double uneven = unevenness(costs.pool_scatter);
  const double log_pull =
      shard ? pull_to_job_mean(work, left, pool, std::max(chance, own_chance), uneven) : 0;
  const auto [drift, drift_variance] =
      common_drift(all, 1 + apart * std::max(0.0, pooled.ranks - 1), horizon);

  TimeLeft time{.work = to_peak(work * std::exp(log_pull + drift)),
                .delay = own.forecast.own.delay};
  // The remaining items may be cheap or costly by chance, and more so if they are few.
  const double variance = cost->own_variance + noise / horizon + run_variance / 4;
  // Shards that differ by more than noise contain runs, so a shard's rest may differ as much from
  // its start. A run that was discounted above may also go on. Either can make any rank the last.
  const double between = std::min(pooled.variance, 10 * chance);
  const double runs =
      left.in_source ? 0 : uneven * std::max(0.0, between - 2 * costs.pool_scatter.noise);
  const double pull_variance = std::min(square(log_pull), 1.0);
  time.own_variance = apart * (variance + runs + pull_variance);
  time.common_variance = (1 - apart) * variance + cost->common_variance + left.common_variance +
                         drift_variance + pull_variance / 3 + common_variance(all);
  (shard ? time.own_variance : time.common_variance) += left.own_variance;
  // Very uneven costs have an unseen tail, and any rank may hit items as costly as another's.
  time.common_variance += standing_out(std::sqrt(chance), square(0.1)) * (noise + between / 2);
  // A checkpoint pauses most ranks. A pause on only a few is more likely a costly item.
  const ForecastRecord::Own& mine = own.forecast.own;
  const bool most_ranks_pause = 2 * all.pausing > all.ranks_with_cost();
  time.likely_pauses = most_ranks_pause ? mine.likely_pauses : 0;
  time.risk = most_ranks_pause ? mine.risk
                               : std::min<double>(mine.risk + mine.likely_pauses, time.work / 2);
  return time;
}

/// The same pass with the cost of an item in place of that of the source.
PassRecord in_items(PassRecord pass) {
  Reals& reals = pass.forecast.reals;
  const double scale = std::max(0.0, reals.item_scatter) /
                       std::max(Scatter{reals.noise, reals.run_variance}.total(), 1e-12);
  reals.noise *= scale;
  reals.run_variance *= scale;
  reals.trend = 0;
  reals.source_cost = {};
  return pass;
}

/// From 0 to 1: how much the time depends on the number of items rather than on their size. The
/// unit whose cost varies less wins. If both are steady, the source is the better predictor.
double per_item(const Reals& reals) {
  return standing_out(std::sqrt(std::max(0.0, Scatter{reals.noise, reals.run_variance}.total())),
                      std::max(reals.item_scatter, square(0.05)));
}

/// Blends a time estimated from the source with the time that the remaining items would take.
void weigh_in_items(TimeLeft& time, const PassRecord& own, const PassRecord& pool) {
  const Reals& mine = own.forecast.reals;
  if (mine.item_cost.ranks == 0 || mine.source_cost.ranks == 0) return;
  const auto items = items_beside_source(own, pool);
  if (!items) return;
  const Reals& all = pool.forecast.reals.source_cost.ranks > 0 ? pool.forecast.reals : mine;
  double weight = items->chance * (per_item(all) + per_item(mine)) / 2;
  // A steady cost per unit of source is more reliable than a guess at the number of items.
  if (own.counts.with_total == 0) weight *= unevenness(scatter_in(all));
  const PassRecord own_items = in_items(own);
  const PassRecord pool_items = in_items(pool);
  const auto other = time_left(own_items, pool_items, items->left,
                               Costs(own_items.forecast, pool_items.forecast, false));
  if (!other || !(other->work > 0 && time.work > 0)) return;
  time.work *= std::pow(other->work / time.work, weight);
  time.own_variance = std::lerp(time.own_variance, other->own_variance, weight);
  time.common_variance = std::lerp(time.common_variance, other->common_variance, weight);
}

std::optional<Eta> conclude_queue(const PassRecord& merged) {
  const Reals& reals = merged.forecast.reals;
  // If item sizes are known, the remaining source is a better guide than the remaining count.
  const bool by_source = reals.mostly_by_source() && merged.reals.covered < *merged.peaks.source;
  const auto length =
      merged.peaks.total && !by_source ? real(*merged.peaks.total) : queue_length(merged);
  const double speed = reals.queue_speed;
  if (!length || speed <= 0) return std::nullopt;
  const double left = std::max(0.0, *length - real(count_of(merged)));
  const double horizon = horizon_of(left, real(merged.counts.count));
  // All ranks draw from the same run of items, so only their noise averages out. Very large noise
  // does not, because its tail is still unseen. The observed variance is then far too low, so the
  // standard deviation is added to it.
  const Scatter scatter = scatter_in(reals);
  const double deviation = std::sqrt(scatter.noise);
  const double noise = scatter.noise * (1 + 1 / horizon) / std::max(1.0, reals.ranks_with_cost()) +
                       standing_out(deviation, square(0.05)) * (scatter.noise + deviation);
  return eta_of(draw_futures(
      {.work = to_peak(left / speed),
       .common_variance =
           noise + run_variance_over(scatter.run_variance, horizon) + common_variance(reals)},
      0));
}

/// Where costs are very uneven, the items so far say little about the largest that is still to
/// come. Such an item delays the end by a part of the whole job, not by a factor of the time left,
/// and one that has already taken long is likely to take longer still. The constants are fitted to
/// traces.
Eta with_unseen_items(Eta eta, const PassRecord& merged) {
  const double elapsed = *merged.peaks.elapsed;
  if (!(eta.expected > 0 && elapsed > 0)) return eta;
  const double uneven =
      standing_out(std::sqrt(scatter_in(merged.forecast.reals).total()), square(0.14));
  const double unseen = uneven * elapsed * std::sqrt(eta.expected / (elapsed + eta.expected));
  const double under_way = uneven * *merged.live.quiet;
  const double most = eta.expected * (1.35 + 0.005 * eta.expected / elapsed);
  eta.high = std::lerp(eta.high, std::min(eta.high, most), uneven) + 0.55 * unseen + 5 * under_way;
  if (work_of(merged) != Work::queue) return {eta.expected, eta.low / (1 + 2.5 * uneven), eta.high};
  // The ranks' summed speed does not show that one of them ends a queue alone, on its largest item.
  const double alone = 0.2 * unseen + 0.4 * under_way;
  return {eta.expected + alone, eta.low, eta.high + 2 * alone};
}

}  // namespace

void project(PassRecord& own, const PassRecord& pool, int rank) {
  ForecastRecord& forecast = own.forecast;
  const Work work = work_of(own);
  if (work == Work::queue || own.running() == 0 || forecast.own.basis == Basis::residual) return;
  forecast.counts = {};
  forecast.reals.length = 0;
  forecast.peaks = {};
  forecast.futures = {};

  const auto left = remainder_of(own, pool);
  if (!left || own.counts.overrunning > 0) return;
  if (own.counts.unsized > 0 && left->length) {
    forecast.counts.sized = 1;
    forecast.reals.length = *left->length;
  }
  if (left->amount == 0) {
    forecast.counts.timed = 1;
    return;
  }
  const Costs costs(forecast, pool.forecast, left->in_source);
  auto time = time_left(own, pool, *left, costs);
  if (!time) return;
  if (left->in_source) weigh_in_items(*time, own, pool);
  forecast.counts.timed = 1;
  forecast.futures = draw_futures(*time, rank);
  forecast.peaks.last = {time->median(), rank};
  if (const auto factor = slowness(costs)) forecast.peaks.slow = {time->median(), rank, *factor};
}

std::optional<Eta> job_eta(const PassRecord& merged) {
  const bool is_queue = work_of(merged) == Work::queue;
  if (!is_queue && merged.forecast.counts.timed < merged.running()) return std::nullopt;
  const auto eta = is_queue ? conclude_queue(merged) : eta_of(merged.forecast.futures);
  return eta ? std::optional(with_unseen_items(*eta, merged)) : std::nullopt;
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
      return queue_length(merged);
  }
  return std::nullopt;
}

}  // namespace rankbar::detail
