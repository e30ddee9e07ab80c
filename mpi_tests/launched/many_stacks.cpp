// Usage: many_stacks STACKS
// Does work that would notice an interruption, while another thread takes so many of its stacks.
// It then does the same work undisturbed, and prints both results.

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/epoll.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <map>
#include <thread>

#include "stacks/stack_taker.hpp"

namespace {

using namespace rankbar::detail;

std::atomic<long> signals_handled{0};

struct Work {
  /// Computes, and then makes calls that Linux would not
  /// restart, or would cut short.
  [[gnu::noinline]] void step() {
    for (int i = 0; i < 1'500'000; ++i) value = std::sin(value) + 1e-3 * (i % 7);
    epoll_event event{};
    if (epoll_wait(poller.descriptor(), &event, 1, 2) != 0) ++disturbed["epoll_wait"];
    if (read(zeros.descriptor(), buffer.data(), buffer.size()) != std::ssize(buffer))
      ++disturbed["read"];
    if (usleep(1000) != 0) ++disturbed["usleep"];
    if (waitpid(-1, nullptr, WNOHANG) != -1) ++disturbed["waitpid"];
    raise(SIGUSR1);
    ++steps;
  }

  File poller{epoll_create1(EPOLL_CLOEXEC)};
  File zeros = File::open("/dev/zero", O_RDONLY);
  std::vector<char> buffer = std::vector<char>(1 << 20);
  double value = 0;
  long steps = 0;
  std::map<std::string, long> disturbed;
};

}  // namespace

int main(int /*count*/, char** arguments) try {
  for (const int signal : {SIGUSR1, SIGCHLD, SIGTRAP, SIGPROF, SIGIO, SIGCONT})
    std::signal(signal, [](int /*signal*/) { ++signals_handled; });
  const StackTaker taker(nullptr);
  std::atomic<long> left{std::stol(arguments[1])};
  long in_step = 0;
  Thread thread;
  thread.start(worker_thread_name, [&] {
    for (; left > 0; --left) {
      const RankStack stack = taker.take();
      const auto is_step = [](const rankbar::StackFrame& frame) {
        return frame.function == "Work::step";
      };
      if (std::ranges::any_of(stack.frames, is_step) && stack.frames.back().function == "main")
        ++in_step;
    }
  });
  Work inspected;
  while (left > 0) inspected.step();
  thread.join();
  const long extra_signals = signals_handled - inspected.steps;
  Work alone;
  while (alone.steps < inspected.steps) alone.step();
  fmt::print(
      R"({{"in_step": {}, "disturbed": {}, "extra_signals": {}, "results": ["{:a}", "{:a}"]}})"
      "\n",
      in_step, inspected.disturbed, extra_signals, inspected.value, alone.value);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
