#pragma once

#include <map>
#include <optional>

#include "record/report.hpp"
#include "record/sheet.hpp"

namespace rankbar::detail {

/// The latest direct reports of each rank, for as long as they are newer than the rounds.
class Ledger {
 public:
  struct Account {
    double heard_at = -1e300;
    PerPart<NewsTable> news;
  };

  /// Reports may come in any order, and more than once.
  void enter(Report report, Labels& labels, double now);
  /// Forgets what `merged` has overtaken.
  void settle(const Sheet& merged);

  const std::map<int, Account>& accounts() const { return accounts_; }

  /// The part of `merged` that belongs to ranks with no news of it.
  Sheet rest_of(Sheet merged) const;
  /// Adds the news to such a rest.
  void add_to(Sheet& rest) const;

 private:
  std::map<int, Account> accounts_;
};

/// What a rank last said of itself.
JobRecord job_of(const Ledger::Account& account);

/// For ranks that have fallen silent: their counts stand, but nothing backs their speed or their
/// hardware readings.
void forget_rates(Sheet& rest);

}  // namespace rankbar::detail
