#include "stacks/thread_copy.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <system_error>
#include <thread>
#include <vector>

#include "stacks/running_thread.hpp"
#include "support/eventually.hpp"

namespace rankbar::detail {
namespace {

/// Its threads all run on one core.
class SharedCore : public testing::Test {
 protected:
  /// Starts a thread that repeats `step`, and returns its id.
  pid_t repeat(const std::function<void()>& step) {
    last_started_ = 0;
    threads_.emplace_back([this, step](const std::stop_token& stop) {
      cpu_set_t cores{};
      CPU_SET(core_, &cores);
      sched_setaffinity(0, sizeof cores, &cores);
      last_started_ = gettid();
      while (!stop.stop_requested()) step();
    });
    while (last_started_ == 0) usleep(1000);
    return last_started_;
  }

  void keep_busy_with(int threads) {
    for (int i = 0; i < threads; ++i) repeat([] {});
  }

 private:
  const int core_ = sched_getcpu();
  std::atomic<pid_t> last_started_{0};
  std::vector<std::jthread> threads_;
};

TEST_F(SharedCore, AThreadThatYieldsIsCopiedThoughItHardlyRuns) {
#ifndef RANKBAR_CAN_UNWIND
  GTEST_SKIP() << "native stacks work only on x86-64 and ARM64";
#endif
  keep_busy_with(6);
  const pid_t thread = repeat(sched_yield);
  const auto is_copied = [&] {
    try {
      return !copy_thread(getpid(), thread).stack.empty();
    } catch (const std::runtime_error&) {
      return false;  // the rest of the machine has left it no time at all
    }
  };
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(eventually(is_copied));
}

#ifdef RANKBAR_CAN_UNWIND

/// A real thread blocks at a moment that the scheduler chooses, so the check here always says that
/// it has.
bool is_found_asleep(pid_t thread) {
  const std::optional<ThreadCopy> copy = sample_with_perf(thread, StackMemory(getpid()), [] {
    return ThreadCopy{{.is_blocked = true}, ""};
  });
  return copy && copy->state.is_blocked;
}

TEST_F(SharedCore, AThreadThatBlocksBeforeOrRightAfterItsSampleIsFoundAsleep) try {
  EXPECT_TRUE(is_found_asleep(repeat([] { usleep(500'000); })));
  const pid_t busy = repeat([] {});
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(is_found_asleep(busy));
} catch (const std::system_error& error) {
  GTEST_SKIP() << "perf events are forbidden: " << error.what();
}

#endif

}  // namespace
}  // namespace rankbar::detail
