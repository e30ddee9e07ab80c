#include "link/link_server.hpp"

#include <poll.h>
#include <unistd.h>

#include "os/format.hpp"
#include "os/process.hpp"

namespace rankbar::detail {
namespace {

template <class Bits>
Bits random_bits() {
  Bits bits{};
  if (getentropy(&bits, sizeof bits) != 0) throw_errno();
  return bits;
}

}  // namespace

LinkServer::LinkServer(std::shared_ptr<const Clock> clock, const Options& options)
    : clock_(std::move(clock)),
      invitation_{random_bits<LinkKey>(), options.ranks, getpid(), host_name(), {}},
      rank_has_thread_(options.has_thread),
      peers_(static_cast<std::size_t>(options.ranks)),
      unheard_(options.ranks - 1),
      watch_(options.ranks) {
  const std::string name = format_text("rankbar-{:016x}", random_bits<std::uint64_t>());
  if (auto socket = DatagramSocket::bound_to(SocketAddress::local(name)))
    sockets_.push_back(*std::move(socket));
  if (!options.is_on_one_host) open_network_ports(options.ports);
  for (const DatagramSocket& socket : sockets_) invitation_.addresses.push_back(socket.address());
}

/// A socket for each address, so that a reply comes from the address that the rank has sent to.
void LinkServer::open_network_ports(const std::optional<PortRange>& ports) {
  const PortRange range = ports.value_or(PortRange{0, 0});
  for (const SocketAddress& address : network_addresses()) {
    for (int port = range.first; port <= range.last && sockets_.size() < most_addresses; ++port) {
      auto socket = DatagramSocket::bound_to(address.with_port(static_cast<std::uint16_t>(port)));
      if (!socket && errno != EADDRNOTAVAIL) continue;
      if (socket) sockets_.push_back(*std::move(socket));
      break;
    }
  }
}

void LinkServer::start_thread() noexcept try {
  has_thread_ = true;
  Thread().start(worker_thread_name, [self = shared_from_this()] { self->serve(); });
} catch (const std::exception&) {
  has_thread_ = false;
}

void LinkServer::close() noexcept try {
  const std::lock_guard lock(mutex_);
  if (is_closed_) return;
  // Rank 1 watches over rank 0. It has no way to ask again, so it is told three times.
  for (int times = 0; times < 3 && peers_.size() > 1 && peers_[1]; ++times) {
    Datagram farewell = peers_[1]->connection.ping();
    farewell.header.kind = Datagram::Kind::farewell;
    transmit(*peers_[1], farewell);
  }
  for (const DatagramSocket& socket : sockets_) socket.shut_down();
  sockets_.clear();
  is_closed_ = true;
} catch (const std::exception&) {
  return;
}

void LinkServer::serve() try {
  // Taking a batch costs little more than taking one, so a large job's datagrams may wait a little.
  const double pause = invitation_.ranks > 500 ? 0.02 : 0;
  constexpr double pause_for_a_rejected_datagram = 0.0005;  // which bounds the cost of a flood
  Wakeup no_wakeup;
  for (std::vector<pollfd> waiting;; waiting.clear()) {
    std::unique_lock lock(mutex_);
    if (is_closed_) return;
    const Traffic traffic = step_locked();
    // A descriptor that the program has closed is negative here, and poll() passes over it.
    for (const DatagramSocket& socket : sockets_)
      waiting.push_back({socket.descriptor(), POLLIN, 0});
    const bool is_busy = period_ || !sending_to_.empty();
    const bool pauses = has_remote_peer_ && !traffic.has_more;
    lock.unlock();
    no_wakeup.sleep(traffic.rejected * pause_for_a_rejected_datagram + (pauses ? pause : 0));
    poll(waiting.data(), waiting.size(), static_cast<int>(1000 * (is_busy ? ping_period : 0.5)));
  }
} catch (const std::exception&) {
  has_thread_ = false;
}

void LinkServer::transmit(const Peer& peer, const Datagram& datagram) const {
  if (peer.socket < sockets_.size())
    sockets_[peer.socket].send_to(peer.address, sign(datagram, invitation_.key));
}

void LinkServer::flush(int rank, double now) {
  Peer& peer = *peers_[static_cast<std::size_t>(rank)];
  const double next =
      peer.connection.flush(now, [&](const Datagram& datagram) { transmit(peer, datagram); });
  if (next < never) {
    sending_to_.insert(rank);
  } else {
    sending_to_.erase(rank);
  }
}

/// For a second process that claims to be a rank, such as the next pipe of a loop. A sequence
/// starts at the time of day, so those of all such processes rise, and a replay gets no answer.
bool LinkServer::refuse(Peer& peer, Datagram::Header header, std::size_t socket,
                        const SocketAddress& from) {
  if (header.sequence <= peer.refused_sequence) return false;
  peer.refused_sequence = header.sequence;
  header.kind = Datagram::Kind::refusal;
  sockets_[socket].send_to(from, sign({header, {}}, invitation_.key));
  return true;
}

/// Returns false for a datagram that is not a new one of this job's.
bool LinkServer::take(std::string_view bytes, std::size_t socket, const SocketAddress& from,
                      double now) {
  const std::optional<Datagram> datagram = verify(bytes, invitation_.key);
  if (!datagram) return false;
  const Datagram::Header& header = datagram->header;
  if (header.kind != Datagram::Kind::from_rank || header.rank < 1 ||
      header.rank >= invitation_.ranks)
    return false;
  std::unique_ptr<Peer>& peer = peers_[static_cast<std::size_t>(header.rank)];
  if (!peer) {
    constexpr double first_retry = 0.15;  // a rank reads its socket only when it is awake anyway
    peer = std::make_unique<Peer>(
        Peer{{{.session = header.session,
               .rank = header.rank,
               .kind = Datagram::Kind::from_rank_0,
               .lacks_thread = rank_has_thread_ ? std::uint8_t{0} : std::uint8_t{1}},
              first_retry}});
    --unheard_;
  }
  if (header.session != peer->connection.session()) return refuse(*peer, header, socket, from);
  if (!peer->connection.is_new(*datagram)) return false;

  if (peer->connection.is_newest(*datagram))
    std::tie(peer->socket, peer->address) = std::tie(socket, from);
  has_remote_peer_ = has_remote_peer_ || !from.is_local();
  has_peer_without_thread_ = has_peer_without_thread_ || header.lacks_thread != 0;
  watch_.hear(header.rank, peer->address, header.lacks_thread != 0, now);
  std::vector<Message>& inbox = inbox_[static_cast<std::size_t>(header.topic)];
  if (inbox.size() > 4 * peers_.size() + 100) return true;  // nobody reads, so it counts as lost
  if (auto message = peer->connection.accept(*datagram))
    inbox.push_back({header.rank, *std::move(message), now});
  flush(header.rank, now);
  return true;
}

void LinkServer::read_socket(std::size_t socket, double now, Traffic& traffic) {
  // The program may have closed all descriptors.
  if (sockets_[socket].descriptor() < 0) {
    watch_.reset();
    if (auto again = DatagramSocket::bound_to(sockets_[socket].address()))
      sockets_[socket] = *std::move(again);
  }
  int rejected = 0;
  const auto receiver = [&](std::string_view bytes, const SocketAddress& from) {
    if (!take(bytes, socket, from, now)) ++rejected;
  };
  bool has_more = true;
  for (int batch = 0; batch < 16 && has_more && rejected < 32; ++batch)
    has_more = sockets_[socket].receive(receiver);
  traffic.has_more = traffic.has_more || has_more;
  traffic.rejected += rejected;
  // A Unix socket may be full with 10 datagrams.
  if (rejected >= 8 && (has_more || sockets_[socket].address().is_local())) flooded_at_ = now;
}

void LinkServer::ping(int rank) {
  if (Peer* peer = peers_[static_cast<std::size_t>(rank)].get())
    transmit(*peer, peer->connection.ping());
}

LinkServer::Traffic LinkServer::step_locked() {
  const double now = clock_->now();
  Traffic traffic;
  for (std::size_t socket = 0; socket < sockets_.size(); ++socket)
    read_socket(socket, now, traffic);
  // A launcher does not always say that a job is on one host.
  if (unheard_ == 0 && !has_remote_peer_ && sockets_.size() > 1)
    sockets_.erase(sockets_.begin() + 1, sockets_.end());
  if (now < next_check_) return traffic;

  next_check_ = now + 0.95 * ping_period;
  for (const int rank : std::vector(sending_to_.begin(), sending_to_.end())) flush(rank, now);
  if (now - flooded_at_ < 2 * ping_period) {
    // A flood crowds out the ranks' answers, and also rank 1's pings.
    ping(1);
  } else if (period_ && now - *period_ - 2 * ping_period > expected_since_) {
    watch_.check(now, now - *period_ - 2 * ping_period, [&](int rank) { ping(rank); });
  }
  return traffic;
}

void LinkServer::step() {
  if (has_thread_) return;
  const std::lock_guard lock(mutex_);
  step_locked();
}

double LinkServer::next_step() const { return has_thread_ ? never : clock_->now() + 0.02; }

void LinkServer::send(Topic topic, int to, std::string message, Delivery delivery) {
  const std::lock_guard lock(mutex_);
  const std::unique_ptr<Peer>& peer = peers_.at(static_cast<std::size_t>(to));
  if (!peer) return;
  peer->connection.send(topic, std::move(message), delivery);
  flush(to, clock_->now());
}

bool LinkServer::is_delivered(Topic topic, int to) const {
  const std::lock_guard lock(mutex_);
  const std::unique_ptr<Peer>& peer = peers_.at(static_cast<std::size_t>(to));
  return peer && peer->connection.is_delivered(topic);
}

std::vector<Link::Message> LinkServer::receive(Topic topic) {
  const std::lock_guard lock(mutex_);
  return std::exchange(inbox_[static_cast<std::size_t>(topic)], {});
}

void LinkServer::expect_updates(std::optional<double> period) {
  const std::lock_guard lock(mutex_);
  if (!period_) expected_since_ = clock_->now();
  if (!period) watch_.reset();
  period_ = period;
}

void LinkServer::release(int rank) {
  const std::lock_guard lock(mutex_);
  watch_.release(rank);
  sending_to_.erase(rank);
}

Silence LinkServer::silence() const {
  const std::lock_guard lock(mutex_);
  return watch_.silence();
}

double LinkServer::heard_at(const std::vector<int>& ranks) const {
  const std::lock_guard lock(mutex_);
  double latest = 0;
  for (const int rank : ranks) latest = std::max(latest, watch_.heard_at(rank));
  return std::min(latest, clock_->now());
}

bool LinkServer::has_peer_without_thread() const {
  const std::lock_guard lock(mutex_);
  return has_peer_without_thread_;
}

bool LinkServer::is_sending(Topic topic) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(sending_to_, [&](int rank) {
    return peers_[static_cast<std::size_t>(rank)]->connection.is_sending(topic);
  });
}

bool LinkServer::has_heard(int rank) const {
  const std::lock_guard lock(mutex_);
  return peers_.at(static_cast<std::size_t>(rank)) != nullptr;
}

int LinkServer::unheard() const {
  const std::lock_guard lock(mutex_);
  return unheard_;
}

}  // namespace rankbar::detail
