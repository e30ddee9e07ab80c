#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "os/file.hpp"

namespace rankbar::detail {

/// Zeroed memory that other processes of this user can map through /proc. It has no name in any
/// file system, so nothing is left behind when the process is killed. It is never unmapped.
class SharedMemory {
 public:
  /// Throws std::system_error.
  SharedMemory(std::string_view name_prefix, std::size_t bytes);

  void* data() const { return data_; }
  /// Others can map the memory for as long as this stays open.
  int descriptor() const { return file_.descriptor(); }
  /// A path in /proc, a space, and a random name that tells this memory from any other there.
  const std::string& address() const { return address_; }

 private:
  File file_;
  void* data_ = nullptr;
  std::string address_;
};

/// A file of zeros that is only in memory, or none.
File make_memory_file(const std::string& name, std::size_t bytes);
/// Null on failure.
void* map_for_writing(const File& file, std::size_t bytes);

/// Maps another process's SharedMemory of that size. Null if it is not there.
void* map_shared(const std::string& address, std::size_t bytes);

}  // namespace rankbar::detail
