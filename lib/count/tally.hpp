#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>

#include "rankbar/detail/cells.hpp"
#include "record/fields.hpp"

namespace rankbar::detail {

/// Gets work done on the one thread that may make MPI calls, inside its next add().
struct PollRequest {
  PollRequest(std::uintptr_t polling_thread, std::function<void()> to_do)
      : thread(polling_thread), work(std::move(to_do)) {}

  const std::uintptr_t thread;
  const std::function<void()> work;  // must not throw
  /// Set by rankbar's thread, cleared by `thread`.
  std::atomic<bool> pending{false};
  /// Call `work` at every add(), because the process has no rankbar thread. Set before the first
  /// bar is opened, and read by any thread.
  std::atomic<bool> always{false};
};

/// Unlike std::isfinite, it raises no trap for a signalling NaN.
inline bool is_finite(double number) noexcept {
  return (std::bit_cast<std::uint64_t>(number) >> 52 & 0x7FF) != 0x7FF;
}

/// The nearest number for which `is_moderate` holds, or zero for one that is tiny or not finite.
double clamp_to_safe_range(double number) noexcept;

/// As much of `count` as takes a cell to the largest Count.
std::uint64_t what_fits(const std::atomic<std::uint64_t>& cell, std::int64_t count) noexcept;

/// One count and one covered amount, spread over the threads that add to them.
class Tally : public Cells {
 public:
  explicit Tally(std::shared_ptr<PollRequest> poll_request = nullptr)
      : Cells{}, poll_request_(std::move(poll_request)) {}

  void add_slowly(std::int64_t count, double covered) noexcept;

  /// From now on, also counts what other processes add to `cell`, which is never freed. Only the
  /// first call has an effect.
  void include(const Cell& cell) noexcept;

  /// Makes the polling thread take the slow path at its next call.
  void force_slow_path() noexcept;

  /// Between zero and the largest Count, whatever was added.
  Count count() const noexcept;
  double covered() const noexcept;

 private:
  Cell* own_cell(std::uintptr_t thread) noexcept;
  template <class Visit>
  void for_each_used(Visit visit) const;

  /// For threads that found no free cell. They all write it, with read-modify-writes.
  Cell shared_;
  std::atomic<const Cell*> included_{nullptr};  // set once, read by the sampling thread
  /// A bit for each claimed cell, set by its owner, so that readers skip the unclaimed cells.
  std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Cells> / 64> used_{};
  std::shared_ptr<PollRequest> poll_request_;
};

}  // namespace rankbar::detail
