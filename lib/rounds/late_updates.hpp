#pragma once

#include <map>

#include "record/update.hpp"

namespace rankbar::detail {

/// The updates that ranks have sent while a round was overdue, for as long as they are newer than
/// the rounds.
class LateUpdates {
 public:
  struct Rank {
    double heard_at = 0;
    PerPart<EntryUpdates> entries;
  };

  void add(Update&& update, Labels& labels, double now);
  /// Drops the values for which `merged` holds a later round.
  void drop_superseded(const Snapshot& merged);
  const std::map<int, Rank>& by_rank() const { return by_rank_; }

  /// `merged`, less the shares for which a rank has sent a newer value.
  Snapshot without_outdated_shares(Snapshot merged) const;
  /// Adds the newer values to such a rest.
  void add_to(Snapshot& rest) const;

 private:
  std::map<int, Rank> by_rank_;
};

/// For ranks that have gone silent: keeps their counts, but clears their rates and hardware
/// readings, which are out of date.
void forget_rates(Snapshot& rest);

}  // namespace rankbar::detail
