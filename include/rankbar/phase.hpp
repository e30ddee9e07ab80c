#pragma once

#include <atomic>
#include <cstdint>

#include "rankbar/api.hpp"

namespace rankbar {

namespace detail {
struct Access;

/// Which phase a rank is in. One application thread writes it; rankbar's thread samples it.
using PhaseCell = std::atomic<std::uint32_t>;
inline constexpr std::uint32_t no_phase = 0;
inline constexpr std::uint32_t fetch_phase = 1;
inline constexpr std::uint32_t body_phase = 2;

template <class Range>
class Tracked;
}  // namespace detail

/// Keeps the rank in a phase until the end of the scope. See Job::phase.
class [[nodiscard, gnu::visibility("default")]] Phase {
 public:
  Phase() noexcept = default;
  Phase(Phase && other) noexcept;
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  Phase& operator=(Phase&&) = delete;
  ~Phase();

 private:
  friend struct detail::Access;
  template <class Range>
  friend class detail::Tracked;

  void change_to(std::uint32_t phase) const noexcept {
    if (cell_ != nullptr) cell_->store(phase, std::memory_order_relaxed);
  }

  detail::PhaseCell* cell_ = nullptr;
  std::uint32_t outer_ = detail::no_phase;
};

}  // namespace rankbar
