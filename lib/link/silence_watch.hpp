#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "os/clock.hpp"
#include "os/datagram_socket.hpp"

namespace rankbar::detail {

/// The ranks that no longer answer, each list in ascending order.
struct Silence {
  std::vector<int> silent;       // their hosts do answer, so the fault is the ranks'
  std::vector<int> unreachable;  // nor do their hosts, so it may be the network's
};

/// On rank 0, tells a rank that is frozen or dead from one whose datagrams are lost. It has no
/// lock.
class SilenceWatch {
 public:
  explicit SilenceWatch(int ranks) : ranks_(static_cast<std::size_t>(ranks)) {}

  void hear(int rank, const SocketAddress& from, bool lacks_thread, double now);
  /// The rank has ended, and is no longer expected to answer.
  void release(int rank);

  /// Call it every `ping_period`. It pings the ranks that were last heard before `overdue_before`.
  void check(double now, double overdue_before, const std::function<void(int rank)>& ping);
  /// Forgets the pings so far, whose silence no longer proves anything.
  void reset();

  Silence silence() const;
  /// Of a rank that has been heard.
  double heard_at(int rank) const { return ranks_[static_cast<std::size_t>(rank)].heard_at; }

 private:
  struct Host {
    double heard_at = 0;
    double probed_at = -never;
    std::optional<DatagramSocket> probe;
  };
  struct Rank {
    double heard_at = never;  // also once it is released
    Host* host = nullptr;
    SocketAddress address;
    bool lacks_thread = false;
    bool is_released = false;
  };
  struct Unanswered {
    int pings = 0;
    int while_host_answered = 0;
    double pinged_at = -never;
  };

  int pings_allowed(int rank) const;
  void probe_host(const Rank& rank, double now);
  void read_probes(double now);

  std::vector<Rank> ranks_;
  std::map<std::string, Host, std::less<>> hosts_;  // by SocketAddress::host
  std::vector<Host*> probed_;
  std::map<int, Unanswered> unanswered_;
  std::size_t next_rank_ = 0;
};

}  // namespace rankbar::detail
