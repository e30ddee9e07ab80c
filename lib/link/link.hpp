// The link carries messages between rank 0 and each other rank's own thread, so it works while the
// program hangs. docs/contributing.md describes it.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "link/connection.hpp"

namespace rankbar::detail {

/// One rank's end of the link. Any thread may call it, and no call waits.
class Link {
 public:
  struct Message {
    int from = 0;
    std::string bytes;
    double time = 0;  // at which it came
  };

  virtual ~Link() = default;

  /// To rank 0 or from it. The message takes the place of the last one on its topic to that rank.
  /// One to a rank that rank 0 has never heard is dropped.
  virtual void send(Topic topic, int to, std::string message, Delivery delivery) = 0;
  virtual bool is_delivered(Topic topic, int to) const = 0;
  /// What has come since the last call.
  virtual std::vector<Message> receive(Topic topic) = 0;

  /// Reads the sockets, and sends what is due.
  virtual void step() = 0;
  /// Call `step` by then, and otherwise about twice a second.
  virtual double next_step() const = 0;

  /// On rank 0: whether some rank reads the link only inside the program's calls.
  virtual bool has_peer_without_thread() const { return false; }
};

/// All ranks together send no more than this.
inline constexpr double updates_per_second = 3300;

/// The time between two updates of one rank. It grows to a second as the job ages.
inline double update_period(int ranks, double interval, double elapsed = 0) {
  return std::max({2 * interval, std::min(elapsed / 60, 1.0), ranks / updates_per_second});
}

// A rank that is overdue is pinged, and is silent once it has left so many pings unanswered. With a
// fifth of all datagrams lost, a healthy rank does that once in a billion times. Counting pings,
// and not seconds, also leaves out any time in which the whole job was suspended.
inline constexpr double ping_period = 0.2;
inline constexpr int pings_until_silent = 20;

}  // namespace rankbar::detail
