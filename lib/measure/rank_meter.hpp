#pragma once

#include <map>
#include <optional>

#include "measure/activity.hpp"
#include "measure/bar_meter.hpp"
#include "measure/hardware_meter.hpp"
#include "measure/phase_meter.hpp"
#include "measure/wait_meter.hpp"
#include "record/sample.hpp"
#include "record/snapshot.hpp"

namespace rankbar::detail {

/// Turns one rank's samples into its own snapshot.
class RankMeter {
 public:
  RankMeter(int rank, std::optional<double> stall_after, int ranks = 1)
      : rank_(rank),
        ranks_(std::max(ranks, rank + 1)),
        activity_(stall_after),
        waits_(stall_after) {}

  /// Cheap enough for every sample.
  void observe(const RankSample& sample);
  void observe(const HardwareSample& sample);

  /// Brings the snapshot up to the last sample. `merged` is the latest view of the whole job.
  const Snapshot& write(const Snapshot& merged);

  bool stands_still() const;
  /// Its bars' part of the JobRecord, as of the last sample.
  JobRecord activity() const { return activity_.share(rank_); }
  const std::optional<WaitSample>& last_waits() const { return waits_.last_sample(); }

 private:
  template <class Part>
  void put(Key key, const Part& value);
  /// Lets each running bar learn from the one inside it.
  void nest();
  double slowness(const JobRecord& job);

  int rank_;
  int ranks_;
  bool has_had_own_items_ = false;
  double time_ = 0;
  double suspended_ = 0;  // in all
  bool closed_ = false;
  bool failed_ = false;
  bool deferred_ = false;
  StopRecord stop_;
  FaultRecord faults_;
  std::optional<TrainerTimes> trainer_times_;
  std::optional<ProgramSample> program_;
  std::map<Key, BarMeter> bars_;  // until their end is on the snapshot
  Activity activity_;
  PhaseMeter phases_;
  WaitMeter waits_;
  HardwareMeter hardware_;
  Snapshot snapshot_;
};

}  // namespace rankbar::detail
