#include "link/update_sender.hpp"

#include <cmath>

namespace rankbar::detail {

bool UpdateSender::is_due(double now, bool is_wanted) {
  if (client_->take_ping()) next_ = -never;
  if (now < next_ || (!is_wanted && next_ > -never)) return false;
  // An update of many datagrams would never arrive if each next one took its place.
  return client_->state() == LinkClient::State::connected && !client_->is_sending(Topic::update);
}

void UpdateSender::take_confirmation() {
  Contents sent = std::exchange(last_sent_, {});
  if (!client_->is_delivered(Topic::update, 0)) return;
  for_each_part([&]<class Part>() {
    for (const auto& [key, stamp] : sent.stamps.of<Part>())
      confirmed_.stamps.of<Part>()[key] = stamp;
  });
  confirmed_.labels.merge(sent.labels);
  confirmed_.has_host = confirmed_.has_host || sent.has_host;
}

/// The ranks of a large job send in order of rank, by the time of day. So their datagrams come
/// evenly, and rank 0 finds only a few blocks of its UpdateTable changed at a time.
double UpdateSender::next_turn(double now, double period) const {
  if (period > ranks_ / updates_per_second) return now + period;
  const double wait = period - std::fmod(joined_at_ + now - rank_ / updates_per_second, period);
  return now + (wait < 0.01 ? wait + period : wait);
}

void UpdateSender::send(const Snapshot& own, double now, double period,
                        const std::function<void(Update&)>& amend) {
  take_confirmation();
  // Rank 0 confirms an update only if that keeps something out of all later ones.
  bool wants_confirmation = !confirmed_.has_host;
  Update update =
      update_of(rank_, own, local_.labels, [&]<class Part>(Key key, const Entry<Part>& entry) {
        const Stamps<Part>& known = confirmed_.stamps.of<Part>();
        if (const auto stamp = known.find(key);
            key != job_key && stamp != known.end() && stamp->second == entry.stamp)
          return false;
        last_sent_.stamps.of<Part>()[key] = entry.stamp;
        wants_confirmation = wants_confirmation || !is_running(entry.value);
        return true;
      });
  if (amend) amend(update);
  std::erase_if(update.labels,
                [&](auto& label) { return confirmed_.labels.contains(label.first); });
  for (const auto& label : update.labels) last_sent_.labels.insert(label.first);
  if (!confirmed_.has_host) std::tie(update.host, update.pid) = std::tie(host_, local_.pid);
  last_sent_.has_host = true;
  wants_confirmation = wants_confirmation || !update.labels.empty();
  client_->send(Topic::update, 0, encode(update),
                wants_confirmation ? Delivery::confirmed : Delivery::best_effort);
  sent_at_ = now;
  next_ = next_turn(now, period);
}

}  // namespace rankbar::detail
