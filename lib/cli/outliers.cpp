#include "cli/outliers.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "alerts/finding.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

/// The upper of two middle values. Zero if there are none.
double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

auto place_of(const RankRow& row) {
  return std::tuple(row.bar, row.phase, row.wait_call, row.closed);
}

/// What most ranks do.
class Usual {
 public:
  explicit Usual(const std::vector<RankState>& ranks) : ranks_(static_cast<double>(ranks.size())) {
    std::vector<double> shares;
    std::map<std::optional<std::string>, std::vector<double>> rates;
    for (const RankState& rank : ranks) {
      if (!rank.row) continue;
      const RankRow& row = *rank.row;
      ++in_place_[place_of(row)];
      if (row.wait_share) shares.push_back(row.regular_wait_share);
      if (row.rate) rates[row.bar].push_back(*row.rate);
      if (row.quiet) quiet_ = std::min(quiet_.value_or(*row.quiet), *row.quiet);
    }
    share_ = median_of(std::move(shares));
    for (auto& [bar, of_bar] : rates) rate_[bar] = median_of(std::move(of_bar));
  }

  bool is_slow(const RankRow& row) const {
    return (row.rate && *row.rate < 0.7 * rate_.at(row.bar)) ||
           (row.wait_share &&
            works_longer(row.regular_wait_share, share_, row.wait_samples, ranks_));
  }
  /// While the job steps, where a rank is at one moment is chance.
  bool stands_still() const { return quiet_ >= 2; }
  bool is_elsewhere(const RankRow& row) const { return 2 * in_place_.at(place_of(row)) < ranks_; }

 private:
  double ranks_;
  double share_ = 0;
  std::optional<double> quiet_;
  std::map<std::optional<std::string>, double> rate_;
  std::map<decltype(place_of({})), double> in_place_;
};

}  // namespace

Outliers find_outliers(const std::vector<RankState>& ranks, const std::vector<Alert>& alerts) {
  const Usual usual(ranks);
  const bool stands_still =
      usual.stands_still() ||
      std::ranges::count(alerts, name_of(AlertKind::stalled), &Alert::kind) > 0;
  Outliers outliers;
  for (const RankState& rank : ranks) {
    const auto names_it = [&](const Alert& alert) {
      return std::ranges::count(alert.ranks, rank.rank) > 0;
    };
    Outlier& outlier = outliers.of_rank.emplace_back(Outlier::no);
    if (rank.row && stands_still && usual.is_elsewhere(*rank.row)) outlier = Outlier::elsewhere;
    if (rank.row && !stands_still && usual.is_slow(*rank.row)) {
      outlier = Outlier::slow;
      outliers.slow_ranks.push_back(rank.rank);
    }
    if (std::ranges::any_of(alerts, names_it)) outlier = Outlier::named_by_an_alert;
    if (!rank.row || rank.row->stopped) outlier = Outlier::unanswered;
  }
  return outliers;
}

}  // namespace rankbar::cli
