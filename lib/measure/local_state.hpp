#pragma once

#include <unistd.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <random>

#include "count/registry.hpp"
#include "measure/hardware_sampler.hpp"
#include "measure/rank_meter.hpp"
#include "record/rank_locations.hpp"

namespace rankbar::detail {

/// What a rank has measured and learned, shared by its threads. Hold `mutex` for every member that
/// does not say otherwise, but never across I/O.
class LocalState {
 public:
  LocalState(std::shared_ptr<Registry> registry, int rank, std::optional<double> stall_after,
             int ranks = 1)
      : registry_(std::move(registry)),
        meter_(rank, stall_after, ranks),
        random_(static_cast<std::uint32_t>(rank) + 1) {}

  /// Reads the counters. Call it when `next_sample` has come.
  void sample() { observe(true); }

  /// This rank's snapshot as of now. `merged` is the latest view of the whole job.
  const Snapshot& own(const Snapshot& merged);

  /// Whether, at the last sample, this rank had waited for longer than its stall timeout.
  bool stands_still() const { return meter_.stands_still(); }
  JobRecord activity() const { return meter_.activity(); }
  const std::optional<WaitSample>& last_waits() const { return meter_.last_waits(); }

  // These need no mutex.
  /// As `own`, with the labels, but measured on a copy of the meters. So however often it is
  /// called, no estimate changes. Takes the mutex itself.
  std::pair<Snapshot, Labels> preview(const Snapshot& merged) const;
  /// Does nothing unless it is due. Only on rankbar's thread. Takes the mutex itself.
  void sample_hardware(double now);
  double next_sample() const { return next_sample_; }
  Captions captions() const { return registry_->captions(); }
  std::optional<ProgramSample> program() const { return registry_->program(); }
  /// As Clock::suspended.
  double suspended() const { return registry_->context().suspended(); }
  bool has_agreed_to_stop() const { return registry_->stop_flags().has_agreed; }
  bool closed() const { return registry_->closed(); }

  mutable std::mutex mutex;
  Labels labels;
  RankLocations locations;
  // These two are set before any thread starts.
  int pid = getpid();  // of the process that the rank watches
  std::function<std::optional<WaitSample>()> sample_waits;

 private:
  RankSample completed(RankSample sample) const;
  void observe(bool at_random);

  std::shared_ptr<Registry> registry_;
  RankMeter meter_;
  std::minstd_rand random_;
  std::atomic<double> next_sample_{0};  // written under the mutex, read by the thread
  double suspended_ = 0;                // in all, as of the last sample
  bool measures_waits_ = false;

  HardwareSampler hardware_;
};

}  // namespace rankbar::detail
