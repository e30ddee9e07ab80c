#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "record/record.hpp"
#include "record/snapshot.hpp"
#include "record/update.hpp"
#include "rounds/slot_scheduler.hpp"

namespace rankbar::detail {

/// One rank's side of the rounds, without the I/O: what goes into each Record, and what the merged
/// Records add up to. `fill` and `absorb` alternate.
class Rounds {
 public:
  /// With one Record a round, a backlog of thousands of names would take as many rounds to close.
  static constexpr std::size_t most_pages_at_close = 256;

  Rounds(int ranks, std::size_t most_pages) : ranks_(ranks), most_pages_(most_pages) {}

  Pages fill(const Snapshot& own, const Labels& labels);
  /// A newer Record for the round that was filled last, from a rank that has not closed. The round
  /// may end up sending either of the two.
  Pages refill(const Snapshot& own, const Labels& labels);
  /// An empty Record for the next round, except that each slot has the job's latest known pass.
  Record known_passes() const;
  /// `time` is when the ranks sampled what the Record holds.
  void absorb(const Pages& merged, Labels& labels, double time);

  const Snapshot& merged() const { return merged_; }
  std::uint64_t started() const { return started_; }

  // These five are the same on every rank.
  bool all_closed() const { return closed_rounds_ > 0; }
  /// Any round may now be the last. Rank 0 knows by now that all ranks have closed.
  bool may_be_last() const { return closed_rounds_ > 1; }
  /// All ranks have closed and have nothing left to send, so this round is the last on all.
  bool over() const { return over_; }
  /// Whether labels or changed entries are waiting for a slot.
  bool has_backlog() const;
  /// Rounds it takes to carry everything that is running.
  std::size_t turns() const;

  /// Makes an update fit for a rank 0 that holds a merged round: leaves out what a round has
  /// certainly brought there, and adds this rank's shares in each round that may be rank 0's
  /// latest.
  void relate_to_rounds(Update& update) const;

 private:
  template <class Part>
  struct GroupState {
    static constexpr std::size_t slots = std::tuple_size_v<
        decltype(std::declval<decltype(group_of<Part>(std::declval<Record&>()))>().slots)>;
    SlotScheduler scheduler{most_keys<Part>};
    std::map<Key, std::vector<Share<Part>>> shares;  // oldest first
  };

  template <class Part>
  bool fill_group(Pages& pages, const Snapshot& own, bool remember);
  Pages compose(const Snapshot& own, const Labels& labels, bool remember);
  template <class Part>
  void absorb_group(const Pages& pages, const Labels& labels, double time);

  int ranks_;
  std::size_t most_pages_;
  std::size_t pages_ = 1;  // of the next round
  std::uint64_t started_ = 0;
  std::uint64_t completed_ = 0;
  PerPart<GroupState> groups_;
  Snapshot merged_;
  std::set<Key> missing_labels_;
  std::vector<Key> wanted_;  // for each page's text slot; zero for none
  bool closed_ = false;
  std::set<Key> unclosed_bars_;  // bars whose slots have yet to carry this rank's close
  std::uint64_t closed_rounds_ = 0;
  bool over_ = false;
};

}  // namespace rankbar::detail
