#include "eta/pooling.hpp"

#include <algorithm>
#include <cmath>

#include "record/numbers.hpp"

namespace rankbar::detail {

RankDistribution RankDistribution::of(const Moments& moments) {
  if (moments.ranks < 1) return {};
  const double mean = moments.sum / moments.ranks;
  const double squares = std::max(0.0, moments.squares - mean * moments.sum);
  return {moments.ranks, mean, moments.ranks > 1 ? squares / (moments.ranks - 1) : 0};
}

RankDistribution RankDistribution::without(const Moments& own, const Moments& all) {
  return of({all.ranks - own.ranks, all.sum - own.sum, all.squares - own.squares});
}

std::optional<LogEstimate> shrink(const Moments& own, const Moments& pool, double chance,
                                  double steps) {
  const RankDistribution all = RankDistribution::of(pool);
  chance = std::max(chance, 1e-12);
  if (own.ranks == 0) {
    if (all.ranks == 0) return std::nullopt;
    return LogEstimate{all.mean, std::max(0.0, all.variance - chance),
                       std::max(all.variance, chance) / all.ranks};
  }
  if (all.ranks < 2) return LogEstimate{own.sum, 0, chance};

  // Empirical Bayes, with the James-Stein correction for few ranks. `chance` is doubled, since
  // skewed costs understate it, and the maximum over ranks magnifies any lack of shrinkage.
  const double pull = std::min(1.0, 2 * chance / std::max(all.variance, 1e-12) *
                                        std::max(0.5, (all.ranks - 3) / (all.ranks - 1)));
  // One slow rank among thousands barely changes the variance. Keep its own value if it is further
  // from the mean than noise would put any rank, even with twice the variance.
  const RankDistribution rest = RankDistribution::without(own, pool);
  const double distance = square(own.sum - rest.mean) / std::max(rest.variance, chance);
  // The noise follows Student's t distribution, which has long tails while the steps are few.
  steps = std::max(steps, 1.0);
  const double surprise = (steps + 1) / 2 * std::log1p(distance / (2 * steps));
  const double outlier = probability_of(surprise - std::log(20 * all.ranks));
  const double kept = 1 - pull * (1 - outlier);
  return LogEstimate{all.mean + kept * (own.sum - all.mean), kept * chance,
                     (1 - kept) * chance / all.ranks};
}

}  // namespace rankbar::detail
