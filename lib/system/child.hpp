#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "system/file.hpp"

namespace rankbar::detail {

struct Pipe {
  /// Throws std::system_error.
  Pipe();

  File in;   // written to
  File out;  // read from
};

/// A program started without fork(), which MPI's registered memory does not survive. It has a
/// session of its own, so Ctrl-C misses it, and of our descriptors only the two it is given.
class Child {
 public:
  /// `command[0]` is a path. An empty File stands for /dev/null. Throws std::system_error.
  Child(const std::vector<std::string>& command, const std::vector<std::string>& environment,
        const File& input, const File& output);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { wait(); }

  void wait() noexcept;

 private:
  pid_t id_ = 0;
};

}  // namespace rankbar::detail
