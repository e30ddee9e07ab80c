#include "os/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <memory>
#include <system_error>

#include "os/clock.hpp"
#include "os/thread.hpp"

// The C library's other name for clone. ThreadSanitizer takes a call of clone for a fork, after
// which it ends a program that starts a thread.
extern "C" int clone_unseen(int (*body)(void*), void* stack, int flags, void* argument,
                            ...) asm("__clone");

namespace rankbar::detail {
namespace {

std::vector<char*> pointers_to(const Strings& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Starts a program by way of an intermediate process. Linux hides a child from wait() only if it
/// has no exit signal, and gives it one again at exec. So the intermediate process never execs.
class Spawner {
 public:
  Spawner(Strings command, Strings environment, const File& input, const File& output)
      : command_(std::move(command)),
        environment_(std::move(environment)),
        input_(input.duplicate()),
        output_(output.duplicate()) {
    posix_spawn_file_actions_init(&actions_);
    give(input_, STDIN_FILENO);
    give(output_, STDOUT_FILENO);
    give({}, STDERR_FILENO);
    posix_spawnattr_init(&attributes_);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes_, &none);
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  }
  Spawner(const Spawner&) = delete;
  Spawner& operator=(const Spawner&) = delete;
  ~Spawner() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  /// Returns when the program has started or, with `stay`, when it has ended. The result is an
  /// errno value, or zero.
  int run(bool stay) try {
    stay_ = stay;
    for (const auto& entry : entries_of("/proc/self/fd"))
      open_.push_back(std::stoi(entry.filename()));
    run_in_hidden_process(intermediate, this);
    return error_;
  } catch (const std::system_error& error) {
    return error.code().value();
  }

 private:
  void give(const File& file, int as) {
    if (file) {
      posix_spawn_file_actions_adddup2(&actions_, file.descriptor(), as);
    } else {
      posix_spawn_file_actions_addopen(&actions_, as, "/dev/null", O_RDWR, 0);
    }
  }

  static int intermediate(void* argument) {
    Spawner& self = *static_cast<Spawner*>(argument);
    // A launcher waits until every process has closed a rank's pipes and sockets.
    for (const int descriptor : self.open_) {
      if (descriptor != self.input_.descriptor() && descriptor != self.output_.descriptor()) {
        syscall(SYS_close, descriptor);
      }
    }
    pid_t id = 0;
    self.error_ = posix_spawn(&id, self.arguments_[0], &self.actions_, &self.attributes_,
                              self.arguments_.data(), self.variables_.data());
    if (self.error_ == 0 && self.stay_) syscall(SYS_wait4, id, nullptr, 0, nullptr);
    return 0;
  }

  const Strings command_;
  const Strings environment_;
  const std::vector<char*> arguments_ = pointers_to(command_);
  const std::vector<char*> variables_ = pointers_to(environment_);
  const File input_;
  const File output_;
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::vector<int> open_;
  bool stay_ = false;
  int error_ = 0;
};

/// Whether a program whose parent has gone becomes a child of this process.
bool adopts_orphans() {
  int subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &subreaper);
  return subreaper != 0 || getpid() == 1;
}

}  // namespace

void run_in_hidden_process(int (*body)(void*), void* argument, int more_clone_flags) {
  std::vector<std::max_align_t> stack(4096);
  const BlockedSignals blocked;  // the application's handlers must not run in that process
  const pid_t id = clone_unseen(body, stack.data() + stack.size(),
                                CLONE_VM | CLONE_VFORK | more_clone_flags, argument);
  if (id < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  waitpid(id, nullptr, __WALL);
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  out = File(ends[0]);
  in = File(ends[1]);
}

Strings copy_of_environment() {
  Strings entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

void start_detached(const Strings& command, const Strings& environment, const File& input,
                    const File& output) {
  const auto spawner = std::make_shared<Spawner>(command, environment, input, output);
  if (adopts_orphans())
    return Thread().start(worker_thread_name, [spawner] { spawner->run(true); });
  if (const int error = spawner->run(false)) {
    throw std::system_error(error, std::generic_category(), command[0]);
  }
}

std::optional<std::string> output_of(const Strings& command, const Strings& environment,
                                     double timeout, const File& input, std::size_t most_bytes) {
  Strings shell{"/bin/sh", "-c", R"(exec "$@")", "sh"};
  shell.insert(shell.end(), command.begin(), command.end());
  Pipe pipe;
  start_detached(shell, environment, input, pipe.in);
  pipe.in = {};
  std::string output;
  for (const Stopwatch waited{}; waited.seconds() < timeout;) {
    pollfd readable{pipe.out.descriptor(), POLLIN, 0};
    if (poll(&readable, 1, 100) <= 0) continue;
    const std::string piece =
        pipe.out.read_some(std::min<std::size_t>(64 << 10, most_bytes - output.size()));
    if (piece.empty()) return output;
    output += piece;
  }
  return std::nullopt;
}

}  // namespace rankbar::detail
