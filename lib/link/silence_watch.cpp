#include "link/silence_watch.hpp"

#include "link/link.hpp"

namespace rankbar::detail {
namespace {

// Linux refuses about one datagram a second from the same sender, and drops the others in silence.
constexpr double probe_period = 0.5;
constexpr double host_answer_lasts = 1.3;
constexpr std::size_t most_probes = 8;
constexpr int most_pings_a_check = 400;

}  // namespace

void SilenceWatch::hear(int rank, const SocketAddress& from, bool lacks_thread, double now) {
  Rank& heard = ranks_[static_cast<std::size_t>(rank)];
  if (heard.host == nullptr || heard.address.host() != from.host())
    heard.host = &hosts_[std::string(from.host())];
  heard.host->heard_at = now;
  heard.address = from;
  heard.lacks_thread = lacks_thread;
  if (!heard.is_released) heard.heard_at = now;
  unanswered_.erase(rank);
}

void SilenceWatch::release(int rank) {
  Rank& released = ranks_[static_cast<std::size_t>(rank)];
  released.is_released = true;
  released.heard_at = never;
  unanswered_.erase(rank);
}

void SilenceWatch::reset() {
  unanswered_.clear();
  for (Host* host : std::exchange(probed_, {})) host->probe.reset();
}

int SilenceWatch::pings_allowed(int rank) const {
  // About the default stall timeout.
  constexpr int without_a_thread = static_cast<int>(120 / ping_period);
  return ranks_[static_cast<std::size_t>(rank)].lacks_thread ? without_a_thread
                                                             : pings_until_silent;
}

/// A rank's socket takes datagrams only from rank 0's own port. One from another port is refused by
/// the host's kernel, whatever the rank is doing, and that shows that the network works.
void SilenceWatch::probe_host(const Rank& rank, double now) {
  Host& host = *rank.host;
  if (now - std::max(host.heard_at, host.probed_at) < probe_period) return;
  if (!host.probe && probed_.size() < most_probes) {
    host.probe = DatagramSocket::connected_to(rank.address);
    if (host.probe) probed_.push_back(&host);
  }
  if (!host.probe) return;
  host.probe->send({});
  host.probed_at = now;
}

void SilenceWatch::read_probes(double now) {
  std::erase_if(probed_, [&](Host* host) {
    host->probe->receive([](std::string_view /*bytes*/, const SocketAddress& /*from*/) {});
    if (host->probe->take_refusal()) host->heard_at = now;
    // Where many hosts are probed, each has its socket only for a turn.
    const bool has_had_its_turn = probed_.size() == most_probes
                                      ? now - host->probed_at > probe_period / 2
                                      : now - host->probed_at > 4 * probe_period;
    if (has_had_its_turn) host->probe.reset();
    return has_had_its_turn;
  });
}

void SilenceWatch::check(double now, double overdue_before,
                         const std::function<void(int rank)>& ping) {
  read_probes(now);
  int pings = 0;
  for (std::size_t left = ranks_.size(); left > 0 && pings < most_pings_a_check; --left) {
    next_rank_ = next_rank_ + 1 == ranks_.size() ? 0 : next_rank_ + 1;
    const Rank& rank = ranks_[next_rank_];
    if (rank.heard_at >= overdue_before) continue;
    const auto number = static_cast<int>(next_rank_);
    Unanswered& unanswered = unanswered_[number];
    const bool is_named = unanswered.while_host_answered >= pings_allowed(number);
    if (is_named && now - unanswered.pinged_at < 10 * ping_period) continue;
    const bool host_answers =
        rank.address.is_local() || now - rank.host->heard_at < host_answer_lasts;
    if (!rank.address.is_local() && !is_named) probe_host(rank, now);
    // The pings so far have had their time, and this one counts at the next check.
    if (std::exchange(unanswered.pinged_at, now) > -never) {
      ++unanswered.pings;
      if (host_answers) ++unanswered.while_host_answered;
    }
    ping(number);
    ++pings;
  }
}

Silence SilenceWatch::silence() const {
  Silence found;
  for (const auto& [rank, unanswered] : unanswered_) {
    if (unanswered.while_host_answered >= pings_allowed(rank)) {
      found.silent.push_back(rank);
    } else if (unanswered.pings - unanswered.while_host_answered >= pings_allowed(rank)) {
      found.unreachable.push_back(rank);
    }
  }
  return found;
}

}  // namespace rankbar::detail
