#include "link/link_client.hpp"

#include <random>

namespace rankbar::detail {
namespace {

Datagram::Header header_of(const LinkClient::Options& options) {
  std::random_device random;
  return {.session = std::uniform_int_distribution<std::uint64_t>()(random),
          .rank = options.rank,
          .lacks_thread = options.has_thread ? std::uint8_t{0} : std::uint8_t{1},
          .sequence = static_cast<std::uint64_t>(1e6 * unix_time())};
}

/// All ranks may send at the same moment, and rank 0 takes about 50,000 datagrams a second.
double first_retry_for(int ranks) { return std::max(0.03, ranks / 50'000.0); }

}  // namespace

LinkClient::LinkClient(std::shared_ptr<const Clock> clock, const Options& options)
    : clock_(std::move(clock)),
      options_(options),
      connection_(header_of(options), first_retry_for(options.ranks)) {}

/// Adds a socket for each address that has none.
void LinkClient::open_sockets(Call& call) {
  for (const SocketAddress& address : call.invitation.addresses) {
    const auto is_open = [&](const DatagramSocket& socket) {
      return socket.address().host() == address.host();
    };
    if (std::ranges::any_of(call.sockets, is_open)) continue;
    if (auto socket = DatagramSocket::connected_to(address))
      call.sockets.push_back(*std::move(socket));
  }
}

void LinkClient::offer(const Invitation& invitation) {
  constexpr std::size_t most_calls = 2;
  const std::lock_guard lock(mutex_);
  const auto is_known = [&](const Call& call) { return call.invitation.key == invitation.key; };
  if (is_answered_ || has_ended_ || invitation.ranks != options_.ranks ||
      std::ranges::any_of(calls_, is_known))
    return;
  if (calls_.size() == most_calls) calls_.pop_front();
  const double now = clock_->now();
  open_sockets(calls_.emplace_back(Call{.invitation = invitation, .since = now}));
  unanswered_pings_ = 0;
  ping(calls_.back(), now);
}

void LinkClient::ping(Call& call, double now) {
  if (unanswered_pings_++ == 0) first_pinged_at_ = now;
  // The address in use may be the only one that has failed.
  const bool tries_all = is_answered_ && unanswered_pings_ % (pings_until_silent / 2) == 0;
  if (call.state != State::refused && (call.sockets.empty() || tries_all)) open_sockets(call);
  for (auto socket = call.sockets.begin(); socket != call.sockets.end();) {
    socket->send(sign(connection_.ping(), call.invitation.key));
    // A Unix socket says at once whether rank 0 is on this host. If so, the network is not needed.
    const bool is_local = socket->address().is_local();
    if (is_local && !socket->take_refusal()) break;
    socket = is_local ? call.sockets.erase(socket) : socket + 1;
  }
  pinged_at_ = now;
}

bool LinkClient::take(Call& call, std::string_view bytes, double now) {
  const std::optional<Datagram> datagram = verify(bytes, call.invitation.key);
  if (!datagram || datagram->header.kind == Datagram::Kind::from_rank ||
      datagram->header.session != connection_.session())
    return false;
  const Datagram::Header& header = datagram->header;
  if (header.kind == Datagram::Kind::refusal) {
    if (!is_answered_) call.state = State::refused;
    return false;
  }
  if (!connection_.is_new(*datagram)) return false;
  rank_0_lacks_thread_ = header.lacks_thread != 0;
  has_ended_ = has_ended_ || header.kind == Datagram::Kind::farewell;
  is_pinged_ = is_pinged_ || (header.wants_reply != 0 && datagram->piece.empty());
  if (auto message = connection_.accept(*datagram)) {
    inbox_[static_cast<std::size_t>(header.topic)] = {0, *std::move(message), now};
    asked_at_ = now;
  }
  return true;
}

/// Returns whether rank 0 has been heard.
bool LinkClient::read(Call& call, double now) {
  std::optional<std::size_t> heard_on;
  for (std::size_t i = 0; i < call.sockets.size(); ++i) {
    const auto receiver = [&](std::string_view bytes, const SocketAddress& /*from*/) {
      if (take(call, bytes, now) && !heard_on) heard_on = i;
    };
    bool has_more = true;
    for (int batch = 0; batch < 4 && has_more; ++batch)
      has_more = call.sockets[i].receive(receiver);
  }
  if (heard_on) {
    call.state = State::connected;
    if (call.sockets.size() == 1) return true;
    std::swap(call.sockets[0], call.sockets[*heard_on]);
    call.sockets.erase(call.sockets.begin() + 1, call.sockets.end());
    // Rank 0 sends to the socket that it has heard last, which may have been another.
    if (!call.sockets[0].address().is_local()) is_rerouted_ = true;
    return true;
  }
  // Another host may have the same address as rank 0's, and refuse in its place.
  std::erase_if(call.sockets, [](DatagramSocket& socket) { return socket.take_refusal(); });
  if (call.state == State::refused) call.sockets.clear();
  if (call.sockets.empty() && call.state != State::refused) call.state = State::gone;
  return false;
}

/// The time between pings, or nothing if none is needed.
std::optional<double> LinkClient::time_between_pings(double now) const {
  const double waited = now - first_pinged_at_;
  if (!is_answered_ || is_rerouted_)
    return std::max(first_retry_for(options_.ranks), std::min(waited / 4, 5.0));
  const bool needs_rank_0 = watches_ || next_flush_ < never || calls_[0].sockets.empty();
  // A firewall forgets a connection that is idle for 30 s, and then drops rank 0's requests.
  const double longest_idle = std::max(25.0, options_.ranks / 400.0);
  if (now - heard_at_ < (needs_rank_0 ? 1 : longest_idle)) return std::nullopt;
  const bool is_urgent =
      unanswered_pings_ <= pings_until_silent && (watches_ || options_.ranks < 500);
  return is_urgent ? ping_period : 10 * ping_period;
}

void LinkClient::flush(double now) {
  next_flush_ = never;
  if (!is_answered_ || has_ended_ || calls_[0].sockets.empty()) return;
  next_flush_ = connection_.flush(now, [&](const Datagram& datagram) {
    calls_[0].sockets[0].send(sign(datagram, calls_[0].invitation.key));
  });
}

void LinkClient::step() {
  const std::lock_guard lock(mutex_);
  const double now = clock_->now();
  next_ping_ = never;
  if (has_ended_ || calls_.empty()) return;
  for (auto call = calls_.begin(); call != calls_.end(); ++call) {
    const bool was_rerouted = std::exchange(is_rerouted_, false);
    if (!read(*call, now)) {
      is_rerouted_ = was_rerouted;
      continue;
    }
    std::iter_swap(calls_.begin(), call);
    calls_.erase(calls_.begin() + 1, calls_.end());
    is_answered_ = true;
    heard_at_ = now;
    if (next_flush_ < never) queued_at_ = now;
    unanswered_pings_ = 0;
    if (is_rerouted_) pinged_at_ = -never;
    break;
  }
  flush(now);

  const auto is_refused = [](const Call& call) { return call.state == State::refused; };
  const std::optional<double> period = time_between_pings(now);
  if (!period || std::ranges::all_of(calls_, is_refused)) return;
  if (now >= pinged_at_ + *period) {
    for (Call& call : calls_) ping(call, now);
  }
  next_ping_ = pinged_at_ + *period;
}

double LinkClient::next_step() const {
  const std::lock_guard lock(mutex_);
  const double now = clock_->now();
  // Nothing wakes this rank when a datagram comes. So it looks often while it expects one: after it
  // has sent something that needs a reply, and after a request, which others tend to follow.
  double expected_since = asked_at_;
  if (next_flush_ < never) expected_since = std::max(expected_since, queued_at_);
  if (!is_answered_ && !calls_.empty()) expected_since = calls_.back().since;
  const double waited = now - expected_since;
  const double look = waited < 2 && !has_ended_ ? now + std::max(0.001, waited / 8) : never;
  return std::min({look, next_ping_, next_flush_});
}

void LinkClient::send(Topic topic, int /*to*/, std::string message, Delivery delivery) {
  const std::lock_guard lock(mutex_);
  connection_.send(topic, std::move(message), delivery);
  const double now = clock_->now();
  if (next_flush_ == never) queued_at_ = now;
  flush(now);
}

bool LinkClient::is_delivered(Topic topic, int /*to*/) const {
  const std::lock_guard lock(mutex_);
  return connection_.is_delivered(topic);
}

bool LinkClient::is_sending(Topic topic) const {
  const std::lock_guard lock(mutex_);
  return is_answered_ && connection_.is_sending(topic) && clock_->now() - heard_at_ < 1;
}

std::vector<Link::Message> LinkClient::receive(Topic topic) {
  const std::lock_guard lock(mutex_);
  auto message = std::exchange(inbox_[static_cast<std::size_t>(topic)], std::nullopt);
  return message ? std::vector{*std::move(message)} : std::vector<Message>{};
}

LinkClient::State LinkClient::state() const {
  const std::lock_guard lock(mutex_);
  if (has_ended_) return State::gone;
  return calls_.empty() ? State::uninvited : calls_.back().state;
}

LinkClient::State LinkClient::state_of(const LinkKey& key) const {
  const std::lock_guard lock(mutex_);
  const auto call =
      std::ranges::find(calls_, key, [](const Call& one) { return one.invitation.key; });
  return call == calls_.end() ? State::uninvited : call->state;
}

std::optional<Invitation> LinkClient::invitation() const {
  const std::lock_guard lock(mutex_);
  return is_answered_ ? std::optional(calls_[0].invitation) : std::nullopt;
}

double LinkClient::calling_for() const {
  const std::lock_guard lock(mutex_);
  const bool is_calling = !calls_.empty() && calls_.back().state == State::calling;
  return is_calling ? clock_->now() - calls_.back().since : 0;
}

void LinkClient::close() noexcept {
  const std::lock_guard lock(mutex_);
  has_ended_ = true;
  next_flush_ = next_ping_ = never;
  for (Call& call : calls_) call.sockets.clear();
}

bool LinkClient::take_ping() {
  const std::lock_guard lock(mutex_);
  return std::exchange(is_pinged_, false);
}

void LinkClient::watch_rank_0(bool watches) {
  const std::lock_guard lock(mutex_);
  watches_ = watches;
}

std::optional<LinkClient::Unanswered> LinkClient::unanswered() const {
  const std::lock_guard lock(mutex_);
  if (!is_answered_ || has_ended_ || !watches_ || rank_0_lacks_thread_ ||
      unanswered_pings_ <= pings_until_silent)
    return std::nullopt;
  const std::vector<DatagramSocket>& sockets = calls_[0].sockets;
  return Unanswered{clock_->now() - first_pinged_at_,
                    !sockets.empty() && sockets[0].address().is_local()};
}

}  // namespace rankbar::detail
