#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "rankbar/api.hpp"

namespace rankbar::detail {

// This layout is compiled into users' programs, so a change to it needs a new SOVERSION.

/// One thread's share of a count, alone on its cache line.
struct alignas(64) Cell {
  /// The thread that may take the fast path here. That thread sets it; rankbar's thread clears it
  /// to force the slow path, which polls.
  std::atomic<std::uintptr_t> key{0};
  /// The thread that this cell belongs to. Claimed once, on that thread's first call.
  std::atomic<std::uintptr_t> owner{0};
  /// Written by the owner alone, read by the sampling thread. Unsigned, so overflow is defined.
  std::atomic<std::uint64_t> count{0};
  std::atomic<double> covered{0};
};

inline constexpr int cell_bits = 7;
using Cells = std::array<Cell, std::size_t{1} << cell_bits>;

/// Differs between live threads. thread_local would cost a call in a shared library.
inline std::uintptr_t this_thread() noexcept {
#if defined(__x86_64__) && !defined(__clang__) && (__GNUC__ < 11 || defined(__EDG__))
  // On x86-64, GCC before 11 lacks the built-in function, and NVIDIA's and Intel's front end may.
  std::uintptr_t pointer = 0;
  __asm__("mov %%fs:0, %0" : "=r"(pointer));
  return pointer;
#else
  return reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
#endif
}

inline std::size_t home_of(std::uintptr_t thread) noexcept {
  return static_cast<std::size_t>((thread * 0x9E3779B97F4A7C15ULL) >> (64 - cell_bits));
}

/// The cells of handles that count nothing. No thread ever owns one.
RANKBAR_API Cells& no_cells() noexcept;

/// The slow path: for a thread's first call, a thread whose home cell is taken, a pending poll
/// request, and an amount that is not moderate.
RANKBAR_API void add_slowly(Cells& cells, std::int64_t count, double covered) noexcept;

template <class T>
inline void bump(std::atomic<T>& own, T amount) noexcept {
  own.store(own.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

/// Whether so many of them fit into a cell that no program lives to overflow it. For a constant,
/// the compiler removes this test.
inline bool is_moderate_count(std::int64_t n) noexcept { return n < std::int64_t{1} << 40; }

inline void add(Cells& cells, std::int64_t n) noexcept {
  const std::uintptr_t thread = this_thread();
  Cell& cell = cells[home_of(thread)];
  const bool own = cell.key.load(std::memory_order_relaxed) == thread;
  if (__builtin_expect(static_cast<long>(own && is_moderate_count(n)), 1)) {
    bump(cell.count, static_cast<std::uint64_t>(n));
  } else {
    add_slowly(cells, n, 0);
  }
}

/// Whether a number is between 2^-500 and 2^500 in size, so that sums of such numbers raise no
/// floating-point trap. It looks at the bits, since even a comparison may trap.
inline bool is_moderate(double number) noexcept {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof bits);
  return (bits >> 52 & 0x7FF) - (1023 - 500) < 1000;
}

inline void cover(Cells& cells, double amount) noexcept {
  const std::uintptr_t thread = this_thread();
  Cell& cell = cells[home_of(thread)];
  const bool own = cell.key.load(std::memory_order_relaxed) == thread;
  if (__builtin_expect(static_cast<long>(own && is_moderate(amount)), 1)) {
    bump(cell.covered, amount);
  } else {
    add_slowly(cells, 0, amount);
  }
}

}  // namespace rankbar::detail
