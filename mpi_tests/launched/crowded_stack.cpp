// Takes the stack of a thread that mostly waits for its core, and blocks only after a second.
// Prints the stack's note, and then its functions.

#include <fmt/format.h>
#include <sched.h>

#include <atomic>
#include <thread>
#include <vector>

#include "os/clock.hpp"
#include "stacks/stack_taker.hpp"

int main() try {
  using namespace rankbar::detail;
  const StackTaker taker(nullptr);
  const Stopwatch clock{};
  const int core = sched_getcpu();
  const auto crowd = [&] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(core), &one);
    sched_setaffinity(0, sizeof one, &one);
    while (clock.seconds() < 1) continue;
  };
  RankStack stack;
  std::atomic<bool> crowd_is_there{false};
  std::thread taking([&] {
    while (!crowd_is_there) usleep(1000);
    stack = taker.take();
  });
  std::vector<std::jthread> others(8);
  for (std::jthread& other : others) other = std::jthread(crowd);
  crowd_is_there = true;
  crowd();
  taking.join();
  fmt::print("{}\n", stack.note);
  for (const rankbar::StackFrame& frame : stack.frames) fmt::print("{}\n", frame.function);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
