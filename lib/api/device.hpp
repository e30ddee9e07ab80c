#pragma once

// What rankbar::cuda needs from the core. It is exported for that library alone, and may change in
// any release.

#include <string>

#include "count/device_tally.hpp"
#include "rankbar/bar.hpp"

namespace rankbar::detail {

/// A GPU's queue of work, on the application's thread. Any call may throw std::runtime_error.
class DeviceQueue {
 public:
  virtual ~DeviceQueue() = default;

  /// Called first. Whether the host cannot know how much will be added, as when the work is being
  /// captured into a graph that may run any number of times.
  virtual bool capturing() = 0;
  virtual int device() = 0;
  virtual std::string bus_id() = 0;
  /// Never to be freed, since a graph may add to them at any later time.
  virtual DeviceWords* new_words() = 0;
  virtual void enqueue_add(std::atomic<std::uint64_t>& word, std::uint64_t n) = 0;
};

/// `pass` is null for a bar that does nothing.
RANKBAR_API void add_on_device(Pass* pass, std::int64_t n, DeviceQueue& queue) noexcept;

}  // namespace rankbar::detail
