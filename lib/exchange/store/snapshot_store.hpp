#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/rank_snapshot.hpp"

namespace rankbar::detail {

struct StoredSnapshot {
  RankSnapshot snapshot;
  /// Seconds since its rank last tried to write. Unknown if that was since the last `collect`.
  std::optional<double> age;
  /// If that attempt failed, as on a full disk: how long before it this snapshot was written.
  std::optional<double> outdated_by = std::nullopt;
};

struct StoreContents {
  std::vector<StoredSnapshot> snapshots;
  std::vector<std::string> problems;  // a sentence for each thing that was ignored
  bool is_new_run = false;            // the snapshots of earlier calls were another run's
  bool incomplete = false;            // a snapshot could not be read this time
};

/// A place where each rank overwrites its own snapshot, and anyone can read them all. Calls may
/// block for ever, so they get a thread of their own. They throw std::runtime_error.
class SnapshotStore {
 public:
  virtual ~SnapshotStore() = default;
  virtual void put(const RankSnapshot& snapshot) = 0;
  /// The snapshots that have changed since the last call. A rank other than 0 may get only rank
  /// 0's.
  virtual StoreContents collect() = 0;
  /// A name that the ranks of this run share, and no others. Empty if it is not known.
  virtual std::string run_name() { return ""; }
  /// Removes this rank's snapshot, from a store that is needed only while the job runs.
  virtual void clean_up(int /*rank*/) {}
};

}  // namespace rankbar::detail
