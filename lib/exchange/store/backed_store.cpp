#include "exchange/store/backed_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <system_error>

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
    trouble_ = fmt::format("torch's store at {}:{} does not answer ({})", store_->address().host,
                           store_->address().port, error.code().message());
    return false;
  }
}

SnapshotStore& BackedStore::fallback() {
  if (!fallback_ || fallback_run_ != store_->run_name()) {
    fallback_run_ = store_->run_name();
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

/// A rank may have lost the store though this one has not.
bool BackedStore::misses_a_rank(const StoreContents& from_store) {
  const double now = clock_->now();
  if (from_store.is_new_run) due_at_.clear();
  for (const StoredSnapshot& stored : from_store.snapshots) {
    const RankSnapshot& snapshot = stored.snapshot;
    due_at_[snapshot.report.rank] = now + 1 + 1.5 * snapshot.period;
    if (is_last(snapshot)) due_at_.erase(snapshot.report.rank);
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

void BackedStore::send_request(const Request& request) {
  const std::lock_guard lock(mutex_);
  try_store([&] { store_->send_request(request); });
}

std::vector<Answer> BackedStore::receive_answers() {
  const std::lock_guard lock(mutex_);
  std::vector<Answer> answers;
  try_store([&] { answers = store_->receive_answers(); });
  return answers;
}

std::optional<Request> BackedStore::receive_request() {
  const std::lock_guard lock(mutex_);
  std::optional<Request> request;
  try_store([&] { request = store_->receive_request(); });
  return request;
}

void BackedStore::send_answers(int rank, const std::vector<Answer>& answers) {
  const std::lock_guard lock(mutex_);
  try_store([&] { store_->send_answers(rank, answers); });
}

}  // namespace rankbar::detail
