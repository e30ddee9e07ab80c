#include "cli/run/signal_listener.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>

#include "system/clock.hpp"
#include "system/file.hpp"

namespace rankbar::cli {
namespace {

/// SLURM signals a job's processes one after another, so the parent's signal may come first.
constexpr double longest_wait_for_a_signal = 0.1;
/// An older one was not meant for the parent as well.
constexpr double longest_memory_of_a_signal = 1;

/// Blanks our own words in the command line, so that `pkill -f` matches this process only where it
/// matches the program.
void hide_own_arguments() {
  char* const first = program_invocation_name;
  char* word = first;
  while (std::strcmp(word, "--") != 0) word += std::strlen(word) + 1;
  std::fill(first, word + 2, ' ');
  std::ranges::copy(std::string_view("(listener)"), first);
}

class Listener {
 public:
  /// Returns when `socket` can be read, or after `seconds`, or when a signal has been noted.
  bool wait(int socket, double seconds) {
    std::array<pollfd, 2> events{{{socket, POLLIN, 0}, {signals_, POLLIN, 0}}};
    poll(events.data(), events.size(), static_cast<int>(1000 * seconds));
    std::erase_if(got_, [&](auto& one) {
      return clock_.seconds() - one.second > longest_memory_of_a_signal;
    });
    for (signalfd_siginfo info{}; read(signals_, &info, sizeof info) > 0;)
      got_.emplace(static_cast<int>(info.ssi_signo), clock_.seconds());
    return events[0].revents != 0;
  }

  bool take(int signal) {
    const detail::Stopwatch waited;
    while (!got_.contains(signal) && waited.seconds() < longest_wait_for_a_signal) wait(-1, 0.01);
    const auto found = got_.find(signal);
    if (found != got_.end()) {
      got_.erase(found);
      taken_at_[signal] = clock_.seconds();
      return true;
    }
    // Two that came in quick succession may have become one here, but not in the parent.
    return taken_at_.contains(signal) &&
           clock_.seconds() - waited.seconds() - taken_at_[signal] < 0.005;
  }

 private:
  static int open_signals() {
    sigset_t all;
    sigfillset(&all);
    return signalfd(-1, &all, SFD_NONBLOCK);
  }

  const int signals_ = open_signals();
  const detail::Stopwatch clock_{};
  std::multimap<int, double> got_;
  std::map<int, double> taken_at_;
};

}  // namespace

void listen_for_signals(int socket) {
  prctl(PR_SET_NAME, "signal-listener");
  hide_own_arguments();
  // It must keep none of the job's pipes open.
  for (const int descriptor : detail::open_descriptors()) {
    if (descriptor != socket) close(descriptor);
  }
  for (Listener listener;;) {
    int signal = 0;
    if (!listener.wait(socket, 3600)) continue;
    if (read(socket, &signal, sizeof signal) != sizeof signal) _exit(0);
    if (!listener.take(signal)) signal = -signal;
    if (write(socket, &signal, sizeof signal) < 0) _exit(0);
  }
}

}  // namespace rankbar::cli
