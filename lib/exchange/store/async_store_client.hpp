#pragma once

#include <unistd.h>

#include <memory>
#include <vector>

#include "exchange/exchange.hpp"
#include "exchange/store/periods.hpp"
#include "exchange/store/snapshot_store.hpp"
#include "record/freshness.hpp"
#include "system/worker.hpp"

namespace rankbar::detail {

struct ReceivedSnapshot {
  RankSnapshot snapshot;
  double time = 0;  // on the reader's clock; it was written no earlier than this
  Heartbeat heartbeat;
};

/// Adds the snapshot and those that it relays. `tried_at` is when its rank last tried to write.
void add_on_local_clock(std::vector<ReceivedSnapshot>& all, StoredSnapshot stored, double tried_at);

/// Writes and reads a SnapshotStore on a thread of its own, so that a file server that
/// hangs holds up nothing. One thread calls it at a time, and no call waits.
class AsyncStoreClient {
 public:
  struct Options {
    int rank = 0;
    int ranks = 1;
    double interval = 0.2;
    /// Snapshots then come often enough for a silent rank to be named about as soon as a stall.
    std::optional<double> stall_after = std::nullopt;
    /// Whether the user expects the store to work, and is told if it does not.
    bool warns = true;
    /// The rank has no thread, and writes only while the application counts.
    bool irregular = false;
    int pid = getpid();
    /// The store is a HostStore, except on rank 0.
    bool through_hosts = false;
  };

  AsyncStoreClient(std::shared_ptr<SnapshotStore> store, Warn warn, const Options& options,
                   Worker::Runs runs = Worker::Runs::on_a_thread);

  bool snapshot_due(double now) const { return now >= next_snapshot_; }
  /// Whether an early snapshot would keep the whole job within its rate of writes.
  bool may_send(double now) const { return now >= earliest_snapshot_; }
  double next_snapshot() const { return next_snapshot_; }
  /// How long after the first rank this one writes, so that they do not all write at once.
  double offset() const;
  void send(Report report, double now);
  bool has_sent() const;
  bool all_sent() const;
  /// Whether the store has kept a write waiting for too long to wait for it any more.
  bool is_stuck(double now) const;
  /// The last call. It removes this rank's snapshot, and waits for that only briefly.
  void clean_up() noexcept;

  struct Received {
    std::vector<ReceivedSnapshot> snapshots;
    bool is_new_run = false;  // as in StoreContents
    bool has_read = false;
  };
  /// Asks for a read if one is due, and returns what earlier ones have brought.
  /// With `soon`, the next read is due a moment after the last, as far as the job's size allows.
  Received collect(double now, bool soon = false);
  double next_collect(double now) const;
  /// It lasts until the last read that has come back was asked for.
  const Listening& listening() const { return listening_; }
  /// The time between snapshots that all ranks keep now. A host with few ranks takes longer.
  double period(double now) const;
  double read_period() const;
  /// Whether no read has ever worked, though one has been tried.
  bool cannot_read() const;
  /// Whether no write has ever worked.
  bool cannot_write() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Worker worker_;
  std::string host_;
  Options options_;
  double next_snapshot_;
  double earliest_snapshot_ = next_snapshot_;
  double waits_since_ = 0;  // for the writes that have not ended
  std::uint64_t written_then_ = 0;
  bool reading_ = false;
  bool has_tried_ = false;
  double asked_at_ = -1e9;
  Listening listening_{.since = -1e9};
  int incomplete_reads_ = 0;  // in a row
};

}  // namespace rankbar::detail
