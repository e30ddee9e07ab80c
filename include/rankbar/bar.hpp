#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "rankbar/api.hpp"
#include "rankbar/detail/cells.hpp"
#include "rankbar/options.hpp"
#include "rankbar/phase.hpp"

namespace rankbar {

namespace detail {
struct Pass;

/// Lets any built-in number be passed without a cast or a conversion warning.
template <class T>
using IfNumber = std::enable_if_t<std::is_arithmetic_v<T>, int>;
template <class T>
using IfInteger = std::enable_if_t<std::is_integral_v<T>, int>;
}  // namespace detail

/// A second count beside a bar's items, such as tokens. Summed over ranks; belongs to one pass.
class Counter {
 public:
  /// A counter that counts nothing.
  Counter() noexcept = default;

  void add(std::int64_t n = 1) const noexcept {
    if (cells_) detail::add(*cells_, n);
  }
  template <class T, detail::IfInteger<T> = 0>
  void add(T n) const noexcept {
    add(static_cast<std::int64_t>(n));
  }

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::Cells> cells_;
};

/// A value such as the loss. Averaged over the ranks that have set it; belongs to one pass.
class Gauge {
 public:
  /// A gauge that shows nothing.
  Gauge() noexcept = default;

  void set(double value) const noexcept {
    if (value_) value_->store(value, std::memory_order_relaxed);
  }

 private:
  friend struct detail::Access;
  std::shared_ptr<std::atomic<double>> value_;
};

/// This rank's part in one pass of a bar. Any thread may call it; `add`, `cover` and `cover_to`
/// always refer to this rank's own work.
class RANKBAR_API Bar {
 public:
  /// A bar that does nothing.
  Bar() noexcept = default;
  Bar(Bar&& other) noexcept;
  Bar& operator=(Bar&& other) noexcept;
  Bar(const Bar&) = delete;
  Bar& operator=(const Bar&) = delete;
  /// Finishes the pass, or fails it when an exception is unwinding the stack.
  ~Bar();

  void add(std::int64_t n = 1) const noexcept { detail::add(*cells_, n); }
  template <class T, detail::IfInteger<T> = 0>
  void add(T n) const noexcept {
    add(static_cast<std::int64_t>(n));
  }

  /// Says that `amount` more of the source has been used up.
  void cover(double amount) const noexcept { detail::cover(*cells_, amount); }
  template <class T, detail::IfNumber<T> = 0>
  void cover(T amount) const noexcept {
    cover(static_cast<double>(amount));
  }

  /// Says how much of the source has been used up in all.
  void cover_to(double position) const noexcept;
  template <class T, detail::IfNumber<T> = 0>
  void cover_to(T position) const noexcept {
    cover_to(static_cast<double>(position));
  }

  void set_total(std::int64_t total) const noexcept;
  template <class T, detail::IfInteger<T> = 0>
  void set_total(T total) const noexcept {
    set_total(static_cast<std::int64_t>(total));
  }

  /// The latest residual, which may rise. Rank 0's is the one shown. It takes a lock.
  void residual(double value) const noexcept;

  /// Text to show in place of the name, for the rest of this pass. Rank 0's is the one shown.
  void set_label(std::string_view label) const noexcept;

  /// These two take a lock: keep the handle outside the loop.
  [[nodiscard]] Counter counter(std::string_view name) const noexcept;
  [[nodiscard]] Gauge gauge(std::string_view name) const noexcept;

  /// For `for (auto& item : bar.track(items))`. Counts each item when its loop body ends, and marks
  /// the phases "fetch" and "loop body". A range with a size sets the total, unless the bar has
  /// one, has a source, has counted already or is a queue.
  template <class Range>
  [[nodiscard]] detail::Tracked<Range> track(Range&& range) const& {
    return detail::Tracked<Range>(*this, std::forward<Range>(range));
  }
  /// As above, for `job.bar("name").track(items)`: the bar lives as long as the loop.
  template <class Range>
  [[nodiscard]] detail::Tracked<Range> track(Range&& range) && {
    return detail::Tracked<Range>(std::move(*this), std::forward<Range>(range));
  }

  /// Whether it is time to save and end: the time limit is near, or a stop was requested. Call it
  /// once a step. On lockstep bars, where every rank must make the same calls, it turns true at the
  /// same call on all ranks. It then stays true, on every bar. See docs/stopping.md.
  [[nodiscard]] bool should_stop() const noexcept;

  /// Ends this rank's pass without waiting for the others. Later calls are not counted.
  void finish() const noexcept;
  /// As `finish`, for work that will be resumed.
  void stop() const noexcept;
  /// As `finish`, for a pass that was cut short by an error.
  void fail() const noexcept;

 private:
  friend struct detail::Access;
  template <class Range>
  friend class detail::Tracked;

  Phase begin_tracking(std::optional<std::int64_t> length) const noexcept;

  detail::Cells* cells_ = &detail::no_cells();
  std::shared_ptr<detail::Pass> pass_;
};

}  // namespace rankbar

#include "rankbar/detail/tracked.hpp"
