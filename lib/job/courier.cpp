#include "job/courier.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "system/process.hpp"

namespace rankbar::detail {
namespace {

constexpr double letters_per_second = 50;
constexpr double reads_per_second = 400;

double offset_of(int rank) { return rank / letters_per_second; }

}  // namespace

double letter_period(int ranks, double interval, double elapsed, double longest) {
  const double least = std::max(3 * interval, ranks / letters_per_second);
  return std::max(least, std::min(elapsed / 120, longest));
}

Arrival arrival_of(Delivery delivery, double tried_at) {
  const LifeSign sign{tried_at, delivery.letter.period, delivery.outdated_by.has_value()};
  return {std::move(delivery.letter), tried_at - delivery.outdated_by.value_or(0), sign};
}

struct Courier::Shared {
  /// Returns whether it worked.
  template <class Task>
  bool attempt(Task task) noexcept try {
    task();
    return true;
  } catch (const std::exception& error) {
    if (warns) console->warn("directory", fmt::format("{}; the job goes on", error.what()));
    return false;
  }

  std::unique_ptr<Mailbox> mailbox;  // the worker's alone
  std::shared_ptr<Console> console;
  bool warns = false;
  std::uint64_t posted = 0;               // the caller's alone
  std::atomic<std::uint64_t> written{0};  // by the worker, for the caller
  std::atomic<bool> has_read{false};      // likewise
  std::atomic<bool> write_failed{false};  // likewise, of the last write
  std::mutex mutex;
  std::optional<Post> post;  // under the mutex
};

Courier::Courier(std::unique_ptr<Mailbox> mailbox, std::shared_ptr<Console> console,
                 const Options& options, Worker::Runs runs)
    : shared_(std::make_shared<Shared>()),
      worker_(runs),
      host_(host_name()),
      options_(options),
      next_letter_(offset_of(options.rank)) {
  shared_->mailbox = std::move(mailbox);
  shared_->console = std::move(console);
  // Every rank may have the same trouble, and the log needs only a few to say so.
  shared_->warns = options.rank < 2 && options.warns;
}

double Courier::period(double now) const {
  const double longest = std::min(5.0, options_.stall_after.value_or(120) / 4);
  return letter_period(options_.ranks, options_.interval, now, longest);
}

void Courier::send(Report report, double now) {
  constexpr double irregular_period = 40;  // silent after about the default stall timeout
  const double promised = std::max(period(now), options_.irregular ? irregular_period : 0);
  next_letter_ = now + period(now);
  earliest_letter_ = now + std::max(options_.interval, options_.ranks / letters_per_second);
  worker_.post_latest(
      [shared = shared_, number = ++shared_->posted,
       letter = Letter{options_.ranks, getpid(), host_, promised, std::move(report)}] {
        shared->write_failed = !shared->attempt([&] { shared->mailbox->put(letter); });
        shared->written = number;
      });
}

void Courier::clean_up() noexcept {
  if (!has_sent()) return;
  worker_.post([shared = shared_, rank = options_.rank] {
    shared->attempt([&] { shared->mailbox->clean_up(rank); });
  });
  worker_.drain(0.3);
}

double Courier::offset() const { return offset_of(options_.rank); }

bool Courier::has_sent() const { return shared_->posted > 0; }

bool Courier::all_sent() const { return shared_->written == shared_->posted; }

bool Courier::cannot_read() const { return has_tried_ && !shared_->has_read; }

double Courier::read_period() const {
  return std::max(std::min(letter_period(1, options_.interval, asked_at_), period(asked_at_)) / 3,
                  options_.ranks / reads_per_second);
}

Courier::Arrivals Courier::collect(double now) {
  std::optional<Post> post;
  {
    const std::lock_guard lock(shared_->mutex);
    post.swap(shared_->post);
  }
  Arrivals arrivals;
  if (post) {
    arrivals.afresh = post->afresh;
    for (Delivery& delivery : post->deliveries) {
      if (delivery.letter.ranks != options_.ranks) {
        post->problems.push_back(
            fmt::format("rank {} is ignored: it speaks of a job of {} ranks, not {}",
                        delivery.letter.report.rank, delivery.letter.ranks, options_.ranks));
        continue;
      }
      const double tried_at = delivery.age ? asked_at_ - *delivery.age : listening_.until;
      arrivals.letters.push_back(arrival_of(std::move(delivery), tried_at));
    }
    if (!post->problems.empty()) shared_->console->warn("letter", post->problems.front());
    // After a suspension, or a fault of the file server's, the others need time to be heard again.
    incomplete_reads_ = post->incomplete ? incomplete_reads_ + 1 : 0;
    listening_.channel_is_broken = shared_->write_failed;
    if (asked_at_ - listening_.until > 2 + 2 * read_period() || incomplete_reads_ > 1 ||
        listening_.channel_is_broken) {
      listening_.since = asked_at_;
    }
    listening_.until = asked_at_;
    reading_ = false;
    has_tried_ = true;
  }
  if (!reading_ && now >= asked_at_ + read_period()) {
    reading_ = true;
    asked_at_ = now;
    worker_.post([shared = shared_] {
      Post collected;
      collected.incomplete = true;
      shared->attempt([&] {
        collected = shared->mailbox->collect();
        shared->has_read = true;
      });
      const std::lock_guard lock(shared->mutex);
      shared->post = std::move(collected);
    });
  }
  return arrivals;
}

}  // namespace rankbar::detail
