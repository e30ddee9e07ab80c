#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace rankbar::cli {

/// A queue of bytes in shared memory, from one process to one other. It takes no lock, so neither
/// can be held up by the death of the other.
class ByteRing {
 public:
  static constexpr std::size_t capacity = 1 << 20;

  std::size_t size() const { return written_ - taken_; }

  // For the writer.
  /// Where the next bytes go. Empty if the ring is full.
  std::span<char> room() {
    const std::size_t at = written_ % capacity;
    return {&bytes_[at], std::min(capacity - at, capacity - size())};
  }
  void add(std::size_t count) { written_ += count; }
  /// Says that bytes were left out here. Only while the ring is empty.
  void mark_gap() { has_gap_ = true; }

  // For the reader.
  /// The oldest bytes. They stay valid until `take`.
  std::string_view front() const {
    const std::size_t at = taken_ % capacity;
    return {&bytes_[at], std::min(capacity - at, size())};
  }
  /// Whether bytes were left out before those of the last `front`.
  bool take_gap() { return has_gap_.exchange(false); }
  void take(std::size_t count) { taken_ += count; }

 private:
  std::atomic<std::uint64_t> written_{0};  // by the writer
  std::atomic<std::uint64_t> taken_{0};    // by the reader
  std::atomic<bool> has_gap_{false};       // set by the writer, cleared by the reader
  std::array<char, capacity> bytes_;       // not filled, so that only used pages take memory
};

}  // namespace rankbar::cli
