#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "system/file.hpp"

namespace rankbar::detail {

/// Zeroed memory that all of a user's processes on a host get by asking for the same name. It is in
/// no file system, so nothing is left behind when they are killed.
///
/// The first process makes the memory, and holds the name as an abstract socket. The others learn
/// its process id from that socket, and open the memory through /proc. So they do not wait for it,
/// even if it is stopped. Once it has gone, the next process to ask makes new memory.
class HostMemory {
 public:
  /// Null if the memory cannot be had, as when the first process is in another container.
  static std::unique_ptr<HostMemory> open(const std::string& name, std::size_t bytes);

  HostMemory(const HostMemory&) = delete;
  HostMemory& operator=(const HostMemory&) = delete;
  ~HostMemory();

  void* data() const { return data_; }

 private:
  explicit HostMemory(std::size_t bytes) : bytes_(bytes) {}

  const std::size_t bytes_;
  void* data_ = nullptr;
  File socket_;  // these two only in the first process
  File file_;
};

}  // namespace rankbar::detail
