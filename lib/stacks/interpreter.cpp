#include "stacks/interpreter.hpp"

#include <utility>

namespace rankbar::detail {
namespace {

/// The Python thread has its turn within this time, unless another thread keeps the lock.
constexpr double longest_turn = 1.5;

}  // namespace

void Interpreter::set_running(bool running) {
  is_running_ = running;
  work_.notify();
}

void Interpreter::give_frames(std::vector<StackFrame> frames) {
  const std::lock_guard lock(mutex_);
  frames_ = std::move(frames);
  wants_frames_ = false;
  frames_given_.notify();
}

void Interpreter::give_waits(std::optional<WaitSample> waits) {
  const std::lock_guard lock(mutex_);
  if (waits && waits_) {
    waits->checks += waits_->checks;
    waits->waited += waits_->waited;
  }
  waits_ = waits;
  since_waits_ = {};
}

std::optional<std::vector<StackFrame>> Interpreter::ask_for_frames() {
  wants_frames_ = true;
  work_.notify();
  for (const Stopwatch waited{}; wants_frames_ && waited.seconds() < longest_turn;)
    frames_given_.sleep(0.1);
  const std::lock_guard lock(mutex_);
  if (wants_frames_.exchange(false)) return std::nullopt;
  return std::move(frames_);
}

std::optional<std::string> Interpreter::take_line() {
  const std::lock_guard lock(mutex_);
  has_missed_a_line_ = false;
  return std::exchange(line_, std::nullopt);
}

void Interpreter::end_line(bool is_written) {
  const std::lock_guard lock(mutex_);
  line_is_written_ = is_written;
  line_ended_.notify();
}

bool Interpreter::ask_to_write(const std::string& line) {
  constexpr double longest_wait = 0.5;
  const std::lock_guard only_writer(writing_);
  std::unique_lock lock(mutex_);
  if (!is_running_ || has_missed_a_line_) return false;
  line_ = line;
  line_is_written_.reset();
  work_.notify();
  for (const Stopwatch waited{};
       !line_is_written_ && is_running_ && waited.seconds() < longest_wait; lock.lock()) {
    lock.unlock();
    line_ended_.sleep(0.02);
  }
  has_missed_a_line_ = !line_is_written_;
  // A line that has been taken will be written, however late.
  return line_is_written_.value_or(!std::exchange(line_, std::nullopt));
}

std::optional<WaitSample> Interpreter::take_waits() {
  const std::lock_guard lock(mutex_);
  if (!waits_ || !is_running_) return std::nullopt;
  // torch releases the lock while it waits, so a rank that keeps the lock is not waiting.
  if (since_waits_.seconds() > longest_turn && waits_->torch) {
    waits_->call = 0;
    waits_->torch->may_wait_unseen = waits_->torch->is_queueing;
  }
  const WaitSample waits = *waits_;
  waits_->checks = waits_->waited = 0;
  return waits;
}

}  // namespace rankbar::detail
