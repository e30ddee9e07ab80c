#pragma once

#include <sys/mman.h>
#include <sys/types.h>

#include <functional>
#include <new>
#include <vector>

#include "os/file.hpp"

namespace rankbar::cli {

/// A value that this process shares with those that it forks later. It is never freed. Throws
/// std::system_error.
template <class Value>
Value& make_shared_with_children() {
  void* memory =
      mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) detail::throw_errno();
  return *new (memory) Value;
}

/// Forks a child that is killed if this process is. Throws std::system_error.
pid_t fork_dependent();

/// Closes all descriptors but those in `kept`. Standard input and output and error lead to
/// /dev/null instead. A pipe ends only when all processes have closed it, and its other end may
/// wait for that.
void close_all_but(const std::vector<int>& kept);

/// The descriptors that the program will get, since all of rankbar's own are closed on exec.
std::vector<int> inheritable_descriptors();

/// A child of the parent that is not the program. It keeps all signals blocked.
class HelperProcess {
 public:
  HelperProcess() = default;
  HelperProcess(const HelperProcess&) = delete;
  HelperProcess& operator=(const HelperProcess&) = delete;
  ~HelperProcess() { end(); }

  /// `name` is what `ps` shows, and `body` gives the exit code. Throws std::system_error.
  void start(const char* name, const std::function<int()>& body);
  pid_t pid() const { return pid_; }
  /// Never waits.
  bool is_alive() noexcept;
  /// As waitpid gives it, once `is_alive` has turned false.
  int wait_status() const { return wait_status_; }
  void signal(int number) const noexcept;
  /// Kills it. It waits only briefly, since the process may be stuck on a file server.
  void end() noexcept;

 private:
  pid_t pid_ = 0;
  int wait_status_ = 0;
};

}  // namespace rankbar::cli
