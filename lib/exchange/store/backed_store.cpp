#include "exchange/store/backed_store.hpp"

#include <algorithm>
#include <iterator>
#include <system_error>
#include "system/format.hpp"

namespace rankbar::detail {

template <class Call>
bool BackedStore::try_store(Call call) {
  constexpr double retry_after = 2;
  if (shut_down_ || clock_->now() < retry_at_) return false;
  try {
    call();
    return true;
  } catch (const std::system_error& error) {
    // Whatever takes the port after a store that has gone is another job's.
    shut_down_ = error.code() == std::errc::connection_reset ||
                 error.code() == std::errc::connection_refused ||
                 error.code() == std::errc::host_unreachable;
    retry_at_ = clock_->now() + retry_after;
    trouble_ = format_text("torch's store at {}:{} does not answer ({})", store_->address().host,
                           store_->address().port, error.code().message());
    return false;
  }
}

SnapshotStore& BackedStore::fallback() {
  if (!fallback_ || fallback_run_ != store_->known_run_name()) {
    fallback_run_ = store_->known_run_name();
    fallback_ = make_fallback_(fallback_run_);
  }
  if (!fallback_)
    throw std::runtime_error(trouble_ + ", and there is no directory; set RANKBAR_DIR");
  return *fallback_;
}

void BackedStore::put(const RankSnapshot& snapshot) {
  const std::lock_guard lock(mutex_);
  if (!try_store([&] { store_->put(snapshot); })) return fallback().put(snapshot);
  if (!store_->address().served_by_a_rank || !is_last(snapshot)) return;
  try {
    fallback().put(snapshot);  // the store may go before rank 0 has read it
  } catch (const std::runtime_error&) {
    // It is in the store, which is likely to be enough.
  }
}

std::string BackedStore::run_name() {
  const std::lock_guard lock(mutex_);
  try_store([&] { store_->run_name(); });
  return store_->known_run_name();
}

/// A rank may have lost the store though this one has not.
bool BackedStore::misses_a_rank(const StoreContents& from_store) {
  const double now = clock_->now();
  if (from_store.is_new_run) due_at_.clear();
  for (const StoredSnapshot& stored : from_store.snapshots) {
    const RankSnapshot& snapshot = stored.snapshot;
    const double due_at = now + 1 + 1.5 * snapshot.period;
    due_at_[snapshot.report.rank] = is_last(snapshot) ? never : due_at;
    for (const RankSnapshot& relayed : snapshot.relayed) {
      double& known = due_at_[relayed.report.rank];
      if (known != never) known = due_at;  // its last snapshot may have come first
    }
  }
  return std::ranges::any_of(due_at_, [&](const auto& rank) { return now > rank.second; });
}

StoreContents BackedStore::collect() {
  const std::lock_guard lock(mutex_);
  StoreContents contents;
  const bool answered = try_store([&] { contents = store_->collect(); });
  if (!misses_a_rank(contents) && trouble_.empty()) return contents;
  if (!trouble_.empty() && (!shut_down_ || !store_->address().served_by_a_rank)) {
    contents.problems.push_back(trouble_ + ", so the ranks report through the directory meanwhile");
  }
  try {
    StoreContents more = fallback().collect();
    std::ranges::move(more.snapshots, std::back_inserter(contents.snapshots));
    std::ranges::move(more.problems, std::back_inserter(contents.problems));
    contents.incomplete = more.incomplete;
  } catch (const std::runtime_error&) {
    if (!answered) throw;
  }
  return contents;
}

class BackedStore::Channel : public RequestChannel {
 public:
  Channel(std::shared_ptr<BackedStore> owner, Topic topic)
      : owner_(std::move(owner)), topic_(topic) {}

  void send_request(const Request& request) override {
    use([&](TorchStore& store) { store.send_request(topic_, request); });
  }
  std::vector<Answer> receive_answers() override {
    std::vector<Answer> answers;
    use([&](TorchStore& store) { answers = store.receive_answers(topic_); });
    return answers;
  }
  std::optional<Request> receive_request() override {
    std::optional<Request> request;
    use([&](TorchStore& store) { request = store.receive_request(topic_); });
    return request;
  }
  void send_answers(int rank, const std::vector<Answer>& answers) override {
    use([&](TorchStore& store) { store.send_answers(topic_, rank, answers); });
  }

 private:
  void use(const std::function<void(TorchStore&)>& call) {
    const std::lock_guard lock(owner_->mutex_);
    if (!owner_->try_store([&] { call(*owner_->store_); }))
      throw std::runtime_error(owner_->trouble_);
  }

  const std::shared_ptr<BackedStore> owner_;
  const Topic topic_;
};

std::shared_ptr<RequestChannel> BackedStore::channel(Topic topic) {
  return std::make_shared<Channel>(shared_from_this(), topic);
}

}  // namespace rankbar::detail
