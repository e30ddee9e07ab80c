#pragma once

// A Record is made of blocks, each holding one kind of field and merged word by word: counts add,
// reals add, peaks take the maximum. All-zero bytes are the identity. A transport that has only
// "sum" and "max" can therefore merge a Record, and a new field needs no merge code.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "record/limits.hpp"

namespace rankbar::detail {

/// Never negative, which keeps the saturating sum associative.
using Count = std::int64_t;
inline constexpr Count max_count = std::numeric_limits<Count>::max();

constexpr Count saturating_add(Count a, Count b) {
  Count sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? max_count : sum;
}

/// The nearest Count, for any real number.
constexpr Count to_count(double value) {
  if (!(value > 0)) return 0;
  return value >= 0x1p63 ? max_count : static_cast<Count>(value + (value < 0x1p52 ? 0.5 : 0.0));
}

/// A peak: the largest (or smallest) of the Counts or non-negative doubles that ranks offer.
template <class T, bool Smallest>
class Extreme {
 public:
  Extreme() = default;
  Extreme(T value) {  // NOLINT(google-explicit-constructor): fields are assigned plain numbers
    // Such numbers are ordered like their bit patterns, whose top bit is free.
    const auto bits = std::bit_cast<std::uint64_t>(value > 0 ? value : T{0});
    word_ = Smallest ? ~bits : bits | present;
  }
  explicit operator bool() const { return word_ != 0; }
  /// Zero when no rank offered a value.
  T operator*() const {
    return word_ == 0 ? T{0} : std::bit_cast<T>((Smallest ? ~word_ : word_) & ~present);
  }
  std::optional<T> get() const { return word_ == 0 ? std::nullopt : std::optional<T>(**this); }

 private:
  static constexpr std::uint64_t present = std::uint64_t{1} << 63;
  std::uint64_t word_ = 0;
};

template <class T>
using Most = Extreme<T, false>;
template <class T>
using Least = Extreme<T, true>;

/// A peak that also holds its rank. The value keeps 16 significant bits, and ties go to the lowest
/// rank. `note` is a second, coarser number from the winning rank.
template <bool Smallest>
class RankedExtreme {
 public:
  RankedExtreme() = default;
  RankedExtreme(double value, int rank, double note = 0) {
    const std::uint64_t key = float_bits(value) >> 7;
    word_ = (Smallest ? ~key & mask : key) << 40 |
            static_cast<std::uint64_t>(limits::ranks - rank) << 16 | float_bits(note) >> 15;
  }
  explicit operator bool() const { return word_ != 0; }
  double value() const { return from_bits(((Smallest ? ~word_ : word_) >> 40) << 7); }
  int rank() const { return limits::ranks - static_cast<int>(word_ >> 16 & mask); }
  double note() const { return from_bits((word_ & 0xFFFF) << 15); }

 private:
  static constexpr std::uint64_t mask = 0xFFFFFF;
  static std::uint32_t float_bits(double value) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value > 0 ? std::min(value, 1e38) : 0));
  }
  static double from_bits(std::uint64_t bits) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  }
  std::uint64_t word_ = 0;
};

using RankedMost = RankedExtreme<false>;
using RankedLeast = RankedExtreme<true>;

/// Two peaks: the lowest and the highest of the ranks that meet some condition.
struct RankSpan {
  Least<Count> first;
  Most<Count> last;

  static RankSpan of(int rank) { return {rank, rank}; }
  /// The one or two ranks that it names.
  std::vector<int> ends() const {
    if (*first == *last) return {static_cast<int>(*first)};
    return {static_cast<int>(*first), static_cast<int>(*last)};
  }
};

/// Two peaks: the lowest and the highest of the ranks that share the smallest count. Only the
/// count's low 40 bits are compared, which is right unless the counts straddle a multiple of 2^40.
class Laggards {
 public:
  Laggards() = default;
  Laggards(Count count, int rank) {
    const std::uint64_t key = ~static_cast<std::uint64_t>(count) << 24;
    first_ = key | static_cast<std::uint64_t>(limits::ranks - rank);
    last_ = key | static_cast<std::uint64_t>(rank);
  }
  int first() const { return limits::ranks - static_cast<int>(first_ & 0xFFFFFF); }
  int last() const { return static_cast<int>(last_ & 0xFFFFFF); }

 private:
  std::uint64_t first_ = 0;
  std::uint64_t last_ = 0;
};

template <class Word, class Block, class Op>
void combine(Block& into, const Block& other, Op op) {
  using Words = std::array<Word, sizeof(Block) / sizeof(Word)>;
  auto words = std::bit_cast<Words>(into);
  const auto others = std::bit_cast<Words>(other);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = op(words[i], others[i]);
  into = std::bit_cast<Block>(words);
}

/// Merges two blocks.
struct Merging {
  template <class Block>
  void counts(Block& into, const Block& other) const {
    combine<Count>(into, other, saturating_add);
  }
  template <class Block>
  void reals(Block& into, const Block& other) const {
    combine<double>(into, other, [](double a, double b) { return a + b; });
  }
  template <class Block>
  void peaks(Block& into, const Block& other) const {
    combine<std::uint64_t>(into, other, [](auto a, auto b) { return std::max(a, b); });
  }
  /// Peaks of half the size: non-negative floats, which are ordered like their bit patterns.
  template <class Block>
  void float_peaks(Block& into, const Block& other) const {
    combine<std::uint32_t>(into, other, [](auto a, auto b) { return std::max(a, b); });
  }
};

/// Takes one rank's share out of a merged block. A maximum cannot be undone, so peaks stay.
struct Withdrawing {
  template <class Block>
  void counts(Block& from, const Block& share) const {
    combine<Count>(from, share, [](Count a, Count b) { return a > b && b >= 0 ? a - b : 0; });
  }
  template <class Block>
  void reals(Block& from, const Block& share) const {
    combine<double>(from, share, [](double a, double b) { return a - b; });
  }
  template <class Block>
  void peaks(Block& /*from*/, const Block& /*share*/) const {}
  template <class Block>
  void float_peaks(Block& /*from*/, const Block& /*share*/) const {}
};

}  // namespace rankbar::detail
