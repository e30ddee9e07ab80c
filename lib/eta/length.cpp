#include "eta/length.hpp"

#include <algorithm>
#include <cmath>

#include "eta/pooling.hpp"
#include "record/numbers.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {
namespace {

/// The expected remainder of a piece, after `done` of it. Piece sizes are log-normal with mean 1.
double rest_of_piece(double done, double variance) {
  if (done <= 0) return 1;
  const double deviation = std::sqrt(std::log1p(variance)) + 1e-3;
  const double z = std::log(done) / deviation + deviation / 2;
  // The log-normal model does not fit a piece that is far larger than any so far.
  const double overrun = std::max(0.0, done - 1) / 2;
  if (z > 6) return overrun;
  return std::max(overrun, normal_tail(z - deviation) / normal_tail(z) - done);
}

/// The pieces that finish first are the short ones. Returns that bias in standard deviations, when
/// only `share` of the ranks have finished a piece.
double early_bias(double share) {
  if (share >= 1) return 0;
  const double z = normal_quantile(share);
  return std::exp(-square(z) / 2) / std::sqrt(2 * std::numbers::pi) / share;
}

/// The yield (items per unit of source), and the variance of one rank's measurement of it.
std::optional<std::pair<LogEstimate, double>> yield_of(const PassRecord& own,
                                                       const PassRecord& pool) {
  const ForecastRecord::Reals& mine = own.forecast.reals;
  const ForecastRecord::Reals& all = pool.forecast.reals;
  const RankDistribution pooled = RankDistribution::of(all.yield);
  double noise = mine.yield_noise;
  if (pooled.ranks > 0) {
    // If the ranks agree, their pieces vary less than each rank's own estimate assumes.
    noise = std::max(0.0, all.yield_noise) / pooled.ranks;
    noise = std::min(noise, 2 * pooled.variance + noise / pooled.ranks);
  }
  const double piece = own.forecast.own.piece;
  auto yield = shrink(mine.yield, all.yield, noise, piece > 0 ? own.reals.covered / piece : 0);
  if (!yield) return std::nullopt;
  const bool in_pieces =
      all.ranks_with_cost() > 0 ? !all.mostly_by_source() : own.forecast.own.basis != Basis::source;
  if (all.yield.ranks > 0 && in_pieces) {
    yield->value +=
        std::sqrt(noise) * early_bias(all.yield.ranks / std::max(1.0, real(pool.running())));
    yield->value += noise / 2;  // from the mean logarithm to the mean
  }
  return std::pair(*yield, noise);
}

std::optional<Remainder> by_pieces(const PassRecord& own, const PassRecord& pool) {
  const ForecastRecord::Own& mine = own.forecast.own;
  const double source_left = std::max(0.0, own.reals.source - own.reals.covered);
  const double count = real(own.counts.count);
  if (source_left == 0) return Remainder{.length = count};
  const auto found = yield_of(own, pool);
  const double usual_piece = mine.piece > 0 ? mine.piece : pool.forecast.own.piece;
  if (!found || usual_piece <= 0) return std::nullopt;
  const auto& [yield, noise] = *found;

  const double piece = std::min(usual_piece, source_left);
  const double items = std::exp(yield.value) * piece;
  const double variance = noise * std::max(1.0, own.reals.covered / usual_piece);
  const double rest = rest_of_piece(mine.in_flight / items, variance);
  const double whole = source_left / piece - 1;
  const double pieces = std::max(whole + rest, 1e-6);
  const double amount = to_peak(pieces * items);
  const double piece_noise = variance * (whole + std::min(rest * 2, 1.0)) / square(pieces);
  return Remainder{.amount = amount,
                   .own_variance = yield.own_variance + piece_noise,
                   .common_variance = yield.common_variance,
                   .length = count + amount};
}

Remainder by_source(const PassRecord& own, const PassRecord& pool, double left) {
  Remainder remainder{.amount = left, .in_source = true, .length = real(own.counts.count)};
  if (left == 0) return remainder;
  const auto found = yield_of(own, pool);
  remainder.length =
      found ? std::optional(real(own.counts.count) + to_peak(left * std::exp(found->first.value)))
            : std::nullopt;
  return remainder;
}

std::optional<Remainder> by_other_ranks(const PassRecord& own, const PassRecord& pool) {
  const double count = real(own.counts.count);
  // A rank with no length and no count, while other ranks have both, is their coordinator.
  if (work_of(own) == Work::shard && count == 0 && pool.counts.count > 0 &&
      (pool.peaks.total || pool.peaks.source)) {
    return Remainder{.length = 0};
  }
  if (pool.counts.with_total == 0) return std::nullopt;
  // Shards are usually of similar size, so use the mean of the other ranks' totals.
  const double length = std::max(count, real(pool.counts.total) / real(pool.counts.with_total));
  return Remainder{.amount = length - count, .length = length};
}

}  // namespace

std::optional<double> left_by_previous_pass(double before, double count) {
  if (count > before * (1 + 2 * pass_to_pass)) return std::nullopt;
  return std::abs(before - count);
}

std::optional<Remainder> remainder_of(const PassRecord& own, const PassRecord& pool) {
  const ForecastRecord::Own& mine = own.forecast.own;
  if (mine.basis == Basis::none) return by_other_ranks(own, pool);

  // A rank that has not measured a cost yet borrows the pool's, so it must use the same unit.
  const double source_left = to_peak(own.reals.source - own.reals.covered);
  if (own.forecast.reals.ranks_with_cost() == 0 && pool.forecast.reals.ranks_with_cost() > 0 &&
      source_left > 0) {
    if (pool.forecast.reals.mostly_by_source()) return by_source(own, pool, source_left);
    if (mine.basis == Basis::source) return by_pieces(own, pool);
  }
  if (mine.basis == Basis::source) return by_source(own, pool, mine.left);
  if (mine.basis == Basis::pieces) return by_pieces(own, pool);
  return Remainder{.amount = mine.left, .length = real(own.counts.count) + mine.left};
}

std::optional<ItemsLeft> items_beside_source(const PassRecord& own, const PassRecord& pool) {
  if (own.counts.with_total > 0) {
    return ItemsLeft{{.amount = real(own.counts.total - own.counts.count), .length = {}}};
  }
  const RankDistribution yield = RankDistribution::of(pool.forecast.reals.yield);
  const double ranks = real(pool.counts.opened);
  if (work_of(own) != Work::shard || ranks < 2 || yield.ranks < 1 || pool.counts.initial > 0 ||
      pool.reals.skipped_source > 0 || !(pool.reals.covered > 0)) {
    return std::nullopt;
  }
  const double most = real(*pool.peaks.count);
  const auto up_to = [&](double length, double variance, double chance) {
    const double amount = to_peak(std::max(length - real(own.counts.count), 0.5));
    return ItemsLeft{
        {.amount = amount, .common_variance = variance * length / amount, .length = {}}, chance};
  };
  if (pool.counts.finished > 0) {
    // An even cut leaves some shards one item more than others.
    const double length = real(*pool.peaks.least_finished) + 1;
    return most <= length ? std::optional(up_to(length, 0, 1)) : std::nullopt;
  }
  // Leave out the largest source: one huge unseen item in it would count as many small ones.
  const double usual = (pool.reals.source - *pool.peaks.source) / (ranks - 1);
  const double length = usual * (real(pool.counts.count) / pool.reals.covered);
  if (!std::isnormal(length) || length < 0) return std::nullopt;
  // Shards with equal sources were split by size, so their item counts need not be equal.
  const double uneven = standing_out(std::log(*pool.peaks.source / usual), square(0.2));
  // No shard has ended, so even the highest count is short of the length.
  return up_to(std::max<double>(to_peak(length), 1.1 * most), yield.variance / yield.ranks, uneven);
}

std::optional<double> queue_length(const PassRecord& merged) {
  const ForecastRecord& forecast = merged.forecast;
  const double count = real(count_of(merged));
  const double source = *merged.peaks.source - merged.reals.skipped_source;
  const double covered = merged.reals.covered - merged.reals.skipped_source;
  if (!(covered > 0 && covered <= source)) {
    const double before = forecast.reals.length + real(merged.counts.found);
    if (forecast.counts.sized < merged.running() || before == 0) return std::nullopt;
    const auto left = left_by_previous_pass(before, count);
    return left ? std::optional(count + *left) : std::nullopt;
  }
  double length = real(merged.counts.count) * (source / covered);
  // Pieces in flight have added to the count, but not yet to what is covered.
  if (forecast.reals.yield.ranks > 0 && !forecast.reals.mostly_by_source()) {
    const RankDistribution yield = RankDistribution::of(forecast.reals.yield);
    length = std::min(length, source * std::exp(yield.mean + yield.variance / 2));
  }
  return std::max<double>(count, to_peak(length) + real(*merged.peaks.initial));
}

}  // namespace rankbar::detail
