#include "cli/run/helper_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "os/clock.hpp"

namespace rankbar::cli {
namespace {

/// Blanks our own words in the command line, so that `pkill -f` matches this process only where it
/// matches the program.
void hide_own_arguments() {
  char* const first = program_invocation_name;
  char* word = first;
  while (std::strcmp(word, "--") != 0) word += std::strlen(word) + 1;
  std::fill(first, word + 2, ' ');
  std::ranges::copy(std::string_view("(helper)"), first);
}

}  // namespace

pid_t fork_dependent() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
  return child;
}

void close_all_but(const std::vector<int>& kept) {
  for (const int descriptor : detail::open_descriptors()) {
    if (std::ranges::count(kept, descriptor) == 0) close(descriptor);
  }
  for (int descriptor = 0; descriptor <= STDERR_FILENO; ++descriptor) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDWR);  // it takes the lowest number
  }
}

std::vector<int> inheritable_descriptors() {
  std::vector<int> all = detail::open_descriptors();
  std::erase_if(all, [](int descriptor) { return (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) != 0; });
  return all;
}

void HelperProcess::start(const char* name, const std::function<int()>& body) {
  pid_ = fork_dependent();
  if (pid_ != 0) return;
  prctl(PR_SET_NAME, name);
  hide_own_arguments();
  const rlimit no_core_file{};  // it would replace the program's
  setrlimit(RLIMIT_CORE, &no_core_file);
  // An exception must not unwind into this process's copy of the parent.
  _exit([&]() noexcept { return body(); }());
}

bool HelperProcess::is_alive() noexcept {
  if (pid_ > 0 && waitpid(pid_, &wait_status_, WNOHANG) != 0) pid_ = 0;
  return pid_ > 0;
}

void HelperProcess::signal(int number) const noexcept {
  if (pid_ > 0) kill(pid_, number);
}

void HelperProcess::end() noexcept {
  signal(SIGKILL);
  for (const detail::Stopwatch waited{}; is_alive() && waited.seconds() < 0.1;)
    detail::Wakeup().sleep(0.0001);
}

}  // namespace rankbar::cli
