#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "link/invitation.hpp"
#include "link/link.hpp"
#include "link/silence_watch.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// Rank 0's end of the link. It has one socket for each of its addresses, however many ranks there
/// are.
class LinkServer : public Link, public std::enable_shared_from_this<LinkServer> {
 public:
  struct Options {
    int ranks = 1;
    bool is_on_one_host = false;  // the whole job is, so it opens no network port
    std::optional<PortRange> ports = std::nullopt;
    bool has_thread = true;  // otherwise rank 0 answers only while its program counts
  };

  /// Opens the sockets. Throws std::system_error if there is no random key to be had.
  LinkServer(std::shared_ptr<const Clock> clock, const Options& options);

  const Invitation& invitation() const { return invitation_; }

  /// From now on a thread of its own steps it, as soon as a datagram comes. If there can be no such
  /// thread, it remains the caller's job.
  void start_thread() noexcept;
  /// Closes the sockets, and ends that thread.
  void close() noexcept;

  void send(Topic topic, int to, std::string message, Delivery delivery) override;
  bool is_delivered(Topic topic, int to) const override;
  std::vector<Message> receive(Topic topic) override;
  void step() override;
  double next_step() const override;
  bool has_peer_without_thread() const override;

  /// Whether some rank that has not ended has yet to confirm a message.
  bool is_sending(Topic topic) const;

  /// While it is set, each rank is expected to send something that often, and is pinged if not.
  void expect_updates(std::optional<double> period);
  /// The rank has ended, and is no longer expected to answer.
  void release(int rank);
  Silence silence() const;
  /// When the last of these ranks, which must have been heard, was last heard.
  double heard_at(const std::vector<int>& ranks) const;

  bool has_heard(int rank) const;
  /// The ranks other than 0 that have never been heard.
  int unheard() const;

 private:
  struct Peer {
    Connection connection;
    std::size_t socket = 0;  // by which, and from where, its last datagram came
    SocketAddress address = {};
    std::uint64_t refused_sequence = 0;
  };
  struct Traffic {
    bool has_more = false;
    int rejected = 0;
  };

  void open_network_ports(const std::optional<PortRange>& ports);
  void transmit(const Peer& peer, const Datagram& datagram) const;
  void flush(int rank, double now);
  bool refuse(Peer& peer, Datagram::Header header, std::size_t socket, const SocketAddress& from);
  bool take(std::string_view bytes, std::size_t socket, const SocketAddress& from, double now);
  void read_socket(std::size_t socket, double now, Traffic& traffic);
  void ping(int rank);
  Traffic step_locked();
  void serve();

  const std::shared_ptr<const Clock> clock_;
  Invitation invitation_;
  const bool rank_has_thread_;
  std::atomic<bool> has_thread_{false};  // set by `start_thread`, read by any thread

  mutable std::mutex mutex_;  // guards all below
  std::vector<DatagramSocket> sockets_;
  bool is_closed_ = false;
  std::vector<std::unique_ptr<Peer>> peers_;  // by rank; null until it has been heard
  int unheard_;
  bool has_remote_peer_ = false;
  bool has_peer_without_thread_ = false;
  std::set<int> sending_to_;
  std::array<std::vector<Message>, topic_count> inbox_;
  SilenceWatch watch_;
  std::optional<double> period_;
  double expected_since_ = 0;
  double next_check_ = 0;
  double flooded_at_ = -never;
};

}  // namespace rankbar::detail
