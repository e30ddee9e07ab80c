#include "exchange/store/host_store.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "exchange/store/periods.hpp"

namespace rankbar::detail {

/// The store may move this rank to another run, and so to another group.
void HostStore::find_group() {
  const std::string run_name = store_->run_name();
  if (group_ && run_name == run_name_) return;
  if (group_) group_->leave();
  auto group = run_name.empty() ? nullptr : HostGroup::join(host_ + " " + run_name);
  run_name_ = run_name;
  next_looks_.clear();
  const std::lock_guard lock(mutex_);
  group_.swap(group);
}

void HostStore::look_for_requests(double now, int ranks) {
  if (group_->members() < 2) return;
  for (const auto& [topic, channel] : channels_) {
    double& next_look = next_looks_[topic];
    if (now + 0.5 < next_look) continue;
    // A question's answers are awaited for 30 s, and an agreed stop allows for `request_period`.
    const double periods = topic == Topic::stop ? 9 : 3;
    next_look = now + std::clamp(periods * host_period(ranks, group_->members()), 1.0,
                                 request_period(ranks));
    try {
      const std::optional<Request> request = channel->receive_request();
      group_->set_latest_request(topic, request ? request->id : 0, next_look + 2);
    } catch (const std::runtime_error&) {
      // The ranks will look for themselves.
    }
  }
}

void HostStore::put(const RankSnapshot& snapshot) {
  const double now = now_();
  if (is_last(snapshot)) {
    if (group_) group_->leave();
    return store_->put(snapshot);
  }
  if (!group_ && now >= next_join_) {
    next_join_ = now + std::exp2(joins_tried_++) - 1;
    find_group();
  }
  const bool is_shared = group_ && group_->put(snapshot, now);
  const double period =
      std::max(snapshot.period, host_period(snapshot.ranks, is_shared ? group_->members() : 1));
  if (is_shared && group_->is_speaker()) look_for_requests(now, snapshot.ranks);
  if (is_shared ? !group_->take_turn(now, period) : now < next_own_write_) return;
  next_own_write_ = now + period;

  RankSnapshot all = snapshot;
  all.period = period;
  if (!is_shared) return store_->put(all);
  all.relayed = group_->others(now);
  try {
    store_->put(all);
  } catch (const std::runtime_error&) {
    group_->end_turn(period);  // another rank would fare no better
    throw;
  }
  group_->end_turn(period);
  find_group();
}

std::optional<std::uint64_t> HostStore::latest_request(Topic topic) {
  const std::lock_guard lock(mutex_);
  return group_ ? group_->latest_request(topic, now_()) : std::nullopt;
}

class HostStore::Channel : public RequestChannel {
 public:
  Channel(std::shared_ptr<HostStore> owner, Topic topic)
      : owner_(std::move(owner)), topic_(topic), channel_(owner_->channels_.at(topic)) {}

  double check_period(double usual) const override {
    constexpr double soon = 0.2;
    const std::optional<std::uint64_t> latest = owner_->latest_request(topic_);
    if (latest == received_.load()) return never;
    return !latest || *latest == sought_ ? usual : soon;
  }
  std::optional<Request> receive_request() override {
    const std::optional<std::uint64_t> latest = owner_->latest_request(topic_);
    if (latest) sought_ = *latest;
    const std::optional<Request> request = channel_->receive_request();
    // This rank's read may fail to find what the speaker's has.
    if (latest && (*latest == 0 || (request && request->id == *latest))) received_ = *latest;
    return request;
  }

  void send_request(const Request& request) override { channel_->send_request(request); }
  std::vector<Answer> receive_answers() override { return channel_->receive_answers(); }
  void send_answers(int rank, const std::vector<Answer>& answers) override {
    channel_->send_answers(rank, answers);
  }

 private:
  const std::shared_ptr<HostStore> owner_;
  const Topic topic_;
  const std::shared_ptr<RequestChannel> channel_;
  // The ids of requests. A worker sets them, and rankbar's thread reads them.
  std::atomic<std::uint64_t> sought_{0};
  std::atomic<std::uint64_t> received_{0};
};

std::shared_ptr<RequestChannel> HostStore::share(Topic topic,
                                                 std::shared_ptr<RequestChannel> channel) {
  if (!channel) return nullptr;
  channels_[topic] = std::move(channel);
  return std::make_shared<Channel>(shared_from_this(), topic);
}

}  // namespace rankbar::detail
