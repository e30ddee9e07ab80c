#include "inspect/thread_copy.hpp"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

namespace rankbar::detail {
namespace {

void run_only_on(int core) {
  cpu_set_t cores{};
  CPU_SET(core, &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

TEST(CopyThread, AThreadThatMostlySleepsIsFoundAsleepAlsoWhereItMustWaitForACore) {
#ifndef __x86_64__
  GTEST_SKIP() << "native stacks work only on x86-64";
#endif
  const int core = sched_getcpu();
  std::atomic<pid_t> sleeper{0};
  const auto compute = [&](const std::stop_token& stop) {
    run_only_on(core);
    while (!stop.stop_requested()) {
    }
  };
  const std::array busy{std::jthread(compute), std::jthread(compute), std::jthread(compute)};
  const std::jthread polling([&](const std::stop_token& stop) {
    run_only_on(core);
    const sched_param no_priority{};
    sched_setscheduler(0, SCHED_BATCH, &no_priority);  // so that it waits after each sleep
    sleeper = gettid();
    while (!stop.stop_requested()) usleep(10'000);
  });
  while (sleeper == 0) usleep(1000);
  int running = 0;
  for (int i = 0; i < 300; ++i) {
    usleep(7000);
    running += copy_thread(getpid(), sleeper).state.is_blocked ? 0 : 1;
  }
  EXPECT_LE(running, 9);  // it does run between its sleeps
}

}  // namespace
}  // namespace rankbar::detail
