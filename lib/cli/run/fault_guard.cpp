#include "cli/run/fault_guard.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

namespace rankbar::cli {
namespace {

// Written by the main thread before the handler is set, and by the handler; read by both.
constinit std::atomic<pid_t> guarded_program{0};
constinit std::atomic<bool> faulted{false};

void stop_this_thread(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_USER) {  // no fault: somebody has sent it to the rank
    kill(guarded_program, signal);
    return;
  }
  constexpr std::string_view text =
      "rankbar: internal fault; the program goes on without progress\n";
  if (!faulted.exchange(true)) std::ignore = write(STDERR_FILENO, text.data(), text.size());
  for (;;) pause();
}

}  // namespace

void contain_faults(pid_t program) {
  guarded_program = program;
  struct sigaction action {};
  action.sa_sigaction = stop_this_thread;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigfillset(&action.sa_mask);
  sigset_t faults;
  sigemptyset(&faults);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    sigaction(signal, &action, nullptr);
    if (signal != SIGABRT) sigaddset(&faults, signal);  // abort() unblocks that one itself
  }
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);  // a fault that is blocked ends the process
}

bool has_faulted() noexcept { return faulted; }

}  // namespace rankbar::cli
