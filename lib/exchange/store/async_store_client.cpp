#include "exchange/store/async_store_client.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <utility>

#include "settings/config.hpp"
#include "system/format.hpp"
#include "system/process.hpp"

namespace rankbar::detail {

void add_on_local_clock(std::vector<ReceivedSnapshot>& all, StoredSnapshot stored,
                        double tried_at) {
  std::vector<RankSnapshot> relayed = std::exchange(stored.snapshot.relayed, {});
  const double period = stored.snapshot.period;
  const auto add = [&](RankSnapshot& snapshot) {
    Heartbeat heartbeat{tried_at - snapshot.age, period, stored.outdated_by.has_value()};
    if (!relayed.empty()) heartbeat.comes_through_a_host();
    snapshot.period = period;
    all.push_back(
        {std::move(snapshot), heartbeat.time - stored.outdated_by.value_or(0), heartbeat});
  };
  add(stored.snapshot);
  for (RankSnapshot& snapshot : relayed) add(snapshot);
}

struct AsyncStoreClient::Shared {
  /// Returns whether it worked.
  template <class Task>
  bool attempt(Task task) noexcept try {
    task();
    return true;
  } catch (const std::exception& error) {
    if (warns) warn("directory", format_text("{}; the job goes on", error.what()));
    return false;
  }

  std::shared_ptr<SnapshotStore> store;  // only the worker calls it
  Warn warn;
  bool warns = false;
  std::uint64_t posted = 0;               // the caller's alone
  std::atomic<std::uint64_t> written{0};  // by the worker, for the caller
  std::atomic<bool> has_read{false};      // likewise
  std::atomic<bool> has_written{false};   // likewise
  std::atomic<bool> write_failed{false};  // likewise, of the last write
  std::mutex mutex;
  std::optional<StoreContents> contents;  // of the last read; under the mutex
};

AsyncStoreClient::AsyncStoreClient(std::shared_ptr<SnapshotStore> store, Warn warn,
                                   const Options& options, Worker::Runs runs)
    : shared_(std::make_shared<Shared>()),
      worker_(runs),
      host_(host_name()),
      options_(options),
      next_snapshot_(offset()) {
  shared_->store = std::move(store);
  shared_->warn = std::move(warn);
  // Every rank may have the same trouble, and the log needs only a few to say so.
  shared_->warns = options.rank < 2 && options.warns;
}

double AsyncStoreClient::period(double now) const {
  const double longest = std::min(5.0, options_.stall_after.value_or(default_stall_timeout) / 4);
  if (!options_.through_hosts)
    return snapshot_period(options_.ranks, options_.interval, now, longest);
  return std::max(period_at_age(options_.interval, now, longest),
                  host_period(options_.ranks, options_.ranks));
}

void AsyncStoreClient::send(Report report, double now) {
  constexpr double irregular_period = 40;  // silent after about the default stall timeout
  const double promised = std::max(period(now), options_.irregular ? irregular_period : 0);
  // What goes only to the host's memory costs the store nothing, so it goes once a second.
  const bool to_memory = options_.through_hosts && options_.rank != 0;
  next_snapshot_ = now + period(now) / (to_memory ? std::ceil(period(now)) : 1);
  const double least_gap = options_.through_hosts ? 0 : options_.ranks / rank_writes_per_second;
  earliest_snapshot_ = now + std::max(options_.interval, least_gap);
  if (all_sent() || written_then_ != shared_->written) waits_since_ = now;
  written_then_ = shared_->written;
  worker_.post_latest(
      [shared = shared_, number = ++shared_->posted,
       snapshot = RankSnapshot{options_.ranks, options_.pid, host_, promised, std::move(report)}] {
        shared->write_failed = !shared->attempt([&] { shared->store->put(snapshot); });
        if (!shared->write_failed) shared->has_written = true;
        shared->written = number;
      });
}

void AsyncStoreClient::clean_up() noexcept {
  if (!has_sent()) return;
  worker_.post([shared = shared_, rank = options_.rank] {
    shared->attempt([&] { shared->store->clean_up(rank); });
  });
  worker_.drain(0.3);
}

double AsyncStoreClient::offset() const {
  return options_.rank / (options_.through_hosts ? joins_per_second : rank_writes_per_second);
}

bool AsyncStoreClient::has_sent() const { return shared_->posted > 0; }

bool AsyncStoreClient::all_sent() const { return shared_->written == shared_->posted; }

bool AsyncStoreClient::is_stuck(double now) const {
  // A store that has worked may only be slow.
  return now - waits_since_ > (cannot_write() ? 1.3 : 5);
}

bool AsyncStoreClient::cannot_read() const { return has_tried_ && !shared_->has_read; }

bool AsyncStoreClient::cannot_write() const { return !shared_->has_written; }

double AsyncStoreClient::read_period() const {
  return std::max(std::min(period_at_age(options_.interval, asked_at_), period(asked_at_)) / 3,
                  merge_period(options_.ranks));
}

double AsyncStoreClient::next_collect(double now) const {
  const double usual = now + std::min(read_period() / 2, 0.24);
  if (!options_.through_hosts) return usual;
  // A large job's counts are old enough without any delay here.
  const double since = now - asked_at_;
  return std::min(usual, reading_ ? now + std::max(0.05, since / 4) : asked_at_ + read_period());
}

AsyncStoreClient::Received AsyncStoreClient::collect(double now, bool soon) {
  std::optional<StoreContents> contents;
  {
    const std::lock_guard lock(shared_->mutex);
    contents.swap(shared_->contents);
  }
  Received collected;
  if (contents) {
    collected.is_new_run = contents->is_new_run;
    collected.has_read = true;
    std::size_t count = contents->snapshots.size();
    for (const StoredSnapshot& stored : contents->snapshots)
      count += stored.snapshot.relayed.size();
    collected.snapshots.reserve(count);
    for (StoredSnapshot& stored : contents->snapshots) {
      if (stored.snapshot.ranks != options_.ranks) {
        contents->problems.push_back(
            format_text("rank {} is ignored: it speaks of a job of {} ranks, not {}",
                        stored.snapshot.report.rank, stored.snapshot.ranks, options_.ranks));
        continue;
      }
      const double tried_at = stored.age ? asked_at_ - *stored.age : listening_.until;
      add_on_local_clock(collected.snapshots, std::move(stored), tried_at);
    }
    if (!contents->problems.empty()) shared_->warn("snapshot", contents->problems.front());
    // After a suspension, or a fault of the file server's, the others need time to be heard again.
    incomplete_reads_ = contents->incomplete ? incomplete_reads_ + 1 : 0;
    listening_.channel_is_broken = shared_->write_failed;
    const double late_by = asked_at_ - listening_.until - read_period();
    if (late_by > 2 + std::min(read_period(), 1.5) || incomplete_reads_ > 1 ||
        listening_.channel_is_broken) {
      listening_.since = asked_at_;
    }
    listening_.until = asked_at_;
    reading_ = false;
    has_tried_ = true;
  }
  if (!reading_ && now >= asked_at_ + (soon ? merge_period(options_.ranks) : read_period())) {
    reading_ = true;
    asked_at_ = now;
    worker_.post([shared = shared_] {
      StoreContents read;
      read.incomplete = true;
      shared->attempt([&] {
        read = shared->store->collect();
        shared->has_read = true;
      });
      const std::lock_guard lock(shared->mutex);
      shared->contents = std::move(read);
    });
  }
  return collected;
}

}  // namespace rankbar::detail
