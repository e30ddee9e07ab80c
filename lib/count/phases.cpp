#include "count/phases.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "rankbar/detail/cells.hpp"
#include "record/limits.hpp"

namespace rankbar::detail::phases {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;

struct ThreadPhase {
  std::atomic<std::uintptr_t> thread{0};  // whose phases `cell` holds
  std::atomic<bool> used{false};          // set by that thread
  PhaseCell cell{no_phase};
};

struct Bucket {
  std::atomic<Key> key{0};  // written under the mutex, after `index`; read without it
  std::uint32_t index = 0;
};

constinit ThreadPhase joiner;
constinit ThreadPhase other;
constinit std::array<Bucket, 2 * limits::phases> buckets;

struct Names {
  std::mutex mutex;
  std::vector<std::string> texts{std::string(no_phase_name), std::string(fetch_phase_name),
                                 std::string(body_phase_name)};
};
constexpr std::size_t built_in = 3;

Names& names() {
  static auto* const names = new Names;  // threads may outlive the static destructors
  return *names;
}

/// The bucket that holds the key, or the empty one where it belongs.
Bucket& bucket_of(Key key) {
  for (Key at = key;; ++at) {
    Bucket& bucket = buckets[at % buckets.size()];
    const Key found = bucket.key.load(std::memory_order_acquire);
    if (found == key || found == 0) return bucket;
  }
}

}  // namespace

void follow_this_thread() noexcept { joiner.thread.store(this_thread()); }

std::optional<std::uint32_t> index_of(std::string_view name) {
  if (name.size() > limits::name_bytes) return std::nullopt;
  const Key key = key_of(NameKind::phase, name);
  if (const Bucket& bucket = bucket_of(key); bucket.key.load(std::memory_order_acquire) == key) {
    return bucket.index;
  }
  const std::lock_guard lock(names().mutex);
  std::vector<std::string>& texts = names().texts;
  const auto index = static_cast<std::uint32_t>(std::ranges::find(texts, name) - texts.begin());
  if (index == texts.size()) {
    if (texts.size() == limits::phases + built_in) return std::nullopt;
    texts.emplace_back(name);
  }
  if (Bucket& bucket = bucket_of(key); bucket.key.load(relaxed) == 0) {
    bucket.index = index;
    bucket.key.store(key, std::memory_order_release);
  }
  return index;
}

PhaseCell* claim() noexcept {
  const std::uintptr_t thread = this_thread();
  ThreadPhase* slot = &joiner;
  if (joiner.thread.load(relaxed) != thread) {
    if (joiner.used.load(relaxed)) return nullptr;
    std::uintptr_t holder = other.thread.load(relaxed);
    if (holder != thread &&
        (holder != 0 || !other.thread.compare_exchange_strong(holder, thread))) {
      return nullptr;
    }
    slot = &other;
  }
  if (!slot->used.load(relaxed)) slot->used.store(true, relaxed);
  return &slot->cell;
}

void release(PhaseCell& cell, std::uint32_t outer) noexcept {
  cell.store(outer, relaxed);
  if (&cell == &other.cell && outer == no_phase) other.thread.store(0, std::memory_order_release);
}

std::vector<std::string> names_from(std::size_t first) {
  if (!joiner.used.load(relaxed) && !other.used.load(relaxed)) return {};
  const std::lock_guard lock(names().mutex);
  return {names().texts.begin() + static_cast<std::ptrdiff_t>(first), names().texts.end()};
}

std::uint32_t present() noexcept {
  return (joiner.used.load(relaxed) ? joiner : other).cell.load(relaxed);
}

}  // namespace rankbar::detail::phases
