#include "exchange/store/async_store_client.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "settings/config.hpp"
#include "system/process.hpp"

namespace rankbar::detail {
namespace {

constexpr double snapshots_per_second = 50;
constexpr double reads_per_second = 400;

double offset_of(int rank) { return rank / snapshots_per_second; }

}  // namespace

double snapshot_period(int ranks, double interval, double elapsed, double longest) {
  const double least = std::max(3 * interval, ranks / snapshots_per_second);
  return std::max(least, std::min(elapsed / 120, longest));
}

ReceivedSnapshot on_local_clock(StoredSnapshot stored, double tried_at) {
  const Heartbeat heartbeat{tried_at, stored.snapshot.period, stored.outdated_by.has_value()};
  return {std::move(stored.snapshot), tried_at - stored.outdated_by.value_or(0), heartbeat};
}

struct AsyncStoreClient::Shared {
  /// Returns whether it worked.
  template <class Task>
  bool attempt(Task task) noexcept try {
    task();
    return true;
  } catch (const std::exception& error) {
    if (warns) warn("directory", fmt::format("{}; the job goes on", error.what()));
    return false;
  }

  std::shared_ptr<SnapshotStore> store;  // only the worker calls it
  Warn warn;
  bool warns = false;
  std::uint64_t posted = 0;               // the caller's alone
  std::atomic<std::uint64_t> written{0};  // by the worker, for the caller
  std::atomic<bool> has_read{false};      // likewise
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
      next_snapshot_(offset_of(options.rank)) {
  shared_->store = std::move(store);
  shared_->warn = std::move(warn);
  // Every rank may have the same trouble, and the log needs only a few to say so.
  shared_->warns = options.rank < 2 && options.warns;
}

double AsyncStoreClient::period(double now) const {
  const double longest = std::min(5.0, options_.stall_after.value_or(default_stall_timeout) / 4);
  return snapshot_period(options_.ranks, options_.interval, now, longest);
}

void AsyncStoreClient::send(Report report, double now) {
  constexpr double irregular_period = 40;  // silent after about the default stall timeout
  const double promised = std::max(period(now), options_.irregular ? irregular_period : 0);
  next_snapshot_ = now + period(now);
  earliest_snapshot_ = now + std::max(options_.interval, options_.ranks / snapshots_per_second);
  worker_.post_latest(
      [shared = shared_, number = ++shared_->posted,
       snapshot = RankSnapshot{options_.ranks, options_.pid, host_, promised, std::move(report)}] {
        shared->write_failed = !shared->attempt([&] { shared->store->put(snapshot); });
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

double AsyncStoreClient::offset() const { return offset_of(options_.rank); }

bool AsyncStoreClient::has_sent() const { return shared_->posted > 0; }

bool AsyncStoreClient::all_sent() const { return shared_->written == shared_->posted; }

bool AsyncStoreClient::cannot_read() const { return has_tried_ && !shared_->has_read; }

double AsyncStoreClient::read_period() const {
  return std::max(std::min(snapshot_period(1, options_.interval, asked_at_), period(asked_at_)) / 3,
                  options_.ranks / reads_per_second);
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
    for (StoredSnapshot& stored : contents->snapshots) {
      if (stored.snapshot.ranks != options_.ranks) {
        contents->problems.push_back(
            fmt::format("rank {} is ignored: it speaks of a job of {} ranks, not {}",
                        stored.snapshot.report.rank, stored.snapshot.ranks, options_.ranks));
        continue;
      }
      const double tried_at = stored.age ? asked_at_ - *stored.age : listening_.until;
      collected.snapshots.push_back(on_local_clock(std::move(stored), tried_at));
    }
    if (!contents->problems.empty()) shared_->warn("snapshot", contents->problems.front());
    // After a suspension, or a fault of the file server's, the others need time to be heard again.
    incomplete_reads_ = contents->incomplete ? incomplete_reads_ + 1 : 0;
    listening_.channel_is_broken = shared_->write_failed;
    if (asked_at_ - listening_.until > 2 + 2 * read_period() || incomplete_reads_ > 1 ||
        listening_.channel_is_broken) {
      listening_.since = asked_at_;
    }
    listening_.until = asked_at_;
    reading_ = false;
    has_tried_ = true;
  }
  if (!reading_ && now >= asked_at_ + (soon ? options_.ranks / reads_per_second : read_period())) {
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
