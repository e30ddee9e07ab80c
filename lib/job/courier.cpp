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

double letter_period(int ranks, double interval, double elapsed) {
  const double least = std::max(3 * interval, ranks / letters_per_second);
  return std::max(least, std::min(elapsed / 120, 5.0));
}

struct Courier::Shared {
  template <class Task>
  void attempt(Task task) noexcept try {
    task();
  } catch (const std::exception& error) {
    // Every rank may have the same trouble, and the log needs only a few to say so.
    if (rank < 2) console->warn("directory", fmt::format("{}; the job goes on", error.what()));
  }

  std::unique_ptr<Mailbox> mailbox;  // the worker's alone
  std::shared_ptr<Console> console;
  int rank = 0;
  std::uint64_t posted = 0;               // the caller's alone
  std::atomic<std::uint64_t> written{0};  // by the worker, for the caller
  std::atomic<bool> has_read{false};      // likewise
  std::mutex mutex;
  std::optional<Post> post;  // under the mutex
};

Courier::Courier(std::unique_ptr<Mailbox> mailbox, std::shared_ptr<Console> console, int rank,
                 int ranks, double interval)
    : shared_(std::make_shared<Shared>()),
      host_(host_name()),
      ranks_(ranks),
      interval_(interval),
      next_letter_(offset_of(rank)) {
  shared_->mailbox = std::move(mailbox);
  shared_->console = std::move(console);
  shared_->rank = rank;
}

void Courier::send(Report report, double now) {
  const double period = letter_period(ranks_, interval_, now);
  next_letter_ = now + period;
  earliest_letter_ = now + std::max(interval_, ranks_ / letters_per_second);
  worker_.post_latest([shared = shared_, number = ++shared_->posted,
                       letter = Letter{ranks_, getpid(), host_, period, std::move(report)}] {
    shared->attempt([&] { shared->mailbox->put(letter); });
    shared->written = number;
  });
}

double Courier::offset() const { return offset_of(shared_->rank); }

bool Courier::all_sent() const { return shared_->written == shared_->posted; }

bool Courier::cannot_read() const { return has_tried_ && !shared_->has_read; }

double Courier::read_period() const {
  return std::max(letter_period(1, interval_, asked_at_) / 3, ranks_ / reads_per_second);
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
      if (delivery.letter.ranks != ranks_) {
        post->problems.push_back(
            fmt::format("rank {} is ignored: it speaks of a job of {} ranks, not {}",
                        delivery.letter.report.rank, delivery.letter.ranks, ranks_));
        continue;
      }
      arrivals.letters.push_back(
          {std::move(delivery.letter), delivery.age ? asked_at_ - *delivery.age : listened_at_});
    }
    if (!post->problems.empty()) shared_->console->warn("letter", post->problems.front());
    listened_at_ = asked_at_;
    reading_ = false;
    has_tried_ = true;
  }
  if (!reading_ && now >= asked_at_ + read_period()) {
    reading_ = true;
    asked_at_ = now;
    worker_.post([shared = shared_] {
      Post collected;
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
