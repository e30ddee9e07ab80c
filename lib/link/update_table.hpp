#pragma once

#include <map>
#include <vector>

#include "record/job_view.hpp"
#include "record/rank_locations.hpp"
#include "record/update.hpp"

namespace rankbar::detail {

/// The latest snapshot of each other rank, as its updates give it, and what they all add up to. It
/// keeps a sum for each block of ranks, so that a view costs only as much as has changed.
class UpdateTable {
 public:
  struct Rank {
    Snapshot snapshot;
    double time = 0;  // of its last update
    bool is_silent = false;
  };
  struct View : JobView {
    int unheard = 0;   // ranks that have sent no update
    int open = 0;      // other ranks that have, and are neither closed nor silent
    int deferred = 0;  // of those, ranks that wait only for their own exit
    JobRecord recent;  // the merge of the open ranks whose updates are fresh
  };

  UpdateTable(int ranks, Labels& labels, RankLocations& locations)
      : ranks_(ranks), labels_(labels), locations_(locations) {}

  /// Returns whether the rank has closed. Nothing changes it after that.
  bool put(Update&& update, double time);
  /// These ranks, in ascending order, keep their counts and lose their rates. All others have both.
  void set_silent(const std::vector<int>& ranks);

  /// Adds up the blocks that have changed. Until then, a view is without those changes.
  void merge_changes(const Snapshot* own);
  /// `own` is the caller's snapshot, if it is a rank. `fresh_for` is the age at which an update no
  /// longer says what its rank is doing.
  View view(double now, double fresh_for, const Snapshot* own, int own_rank) const;

  /// Null for a rank that has sent no update.
  const Rank* find(int rank) const;
  std::vector<Update> updates() const;

 private:
  struct Block {
    std::map<int, Rank> ranks;
    bool has_changed = false;
    Table<BarRecord> pool;  // the bars as the ranks have sent them
    Snapshot sum;           // with each rank's forecast
    JobRecord open;         // of the ranks that are neither closed nor silent
    double oldest = 0;      // of their updates
    int heard = 0;
  };
  static constexpr int ranks_in_a_block = 64;

  void add_up(Block& block) const;

  const int ranks_;
  Labels& labels_;
  RankLocations& locations_;
  std::map<int, Block> blocks_;
  std::vector<int> silent_;
  Table<BarRecord> pool_;  // of all ranks
  Snapshot sum_;           // of all blocks
};

}  // namespace rankbar::detail
