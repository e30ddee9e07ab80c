#include "system/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace rankbar::detail {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  for (const auto& entry : entries_of("/proc/self/fd"))
    descriptors.push_back(std::stoi(entry.filename()));
  return descriptors;
}

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  out = File(ends[0]);
  in = File(ends[1]);
}

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& environment,
             const File& input, const File& output) {
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  const std::vector<int> descriptors = open_descriptors();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto give = [&](const File& file, int as) {
    if (file) {
      posix_spawn_file_actions_adddup2(&actions, file.descriptor(), as);
    } else {
      posix_spawn_file_actions_addopen(&actions, as, "/dev/null", O_RDWR, 0);
    }
  };
  give(input, STDIN_FILENO);
  give(output, STDOUT_FILENO);
  give({}, STDERR_FILENO);
  // A launcher waits for every holder of a rank's pipes and sockets.
  for (const int descriptor : descriptors) {
    if (descriptor > STDERR_FILENO) posix_spawn_file_actions_addclose(&actions, descriptor);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  const int error =
      posix_spawn(&id_, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
}

void Child::wait() noexcept {
  // The application may have reaped it already, which is as good.
  while (id_ > 0 && waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;
}

}  // namespace rankbar::detail
