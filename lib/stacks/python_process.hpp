#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "os/file.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// Whether a program or library with this file name may hold a Python interpreter.
inline bool is_name_of_python(std::string_view name) {
  return name.starts_with("python") || name.starts_with("libpython");
}

/// Where the variables of a process's interpreter are. An address is zero if there is no such one.
struct PythonSymbols {
  std::uint64_t runtime = 0;
  std::uint64_t code_type = 0;
  std::uint64_t version = 0;  // which came with Python 3.11
  bool is_named_3_10 = false;
};

struct PythonLayout;

/// Reads Python's frames from the memory of another process, which neither stops nor takes part.
class PythonProcess {
 public:
  /// Throws std::runtime_error, as for a Python that is free-threaded, or not 3.10 to 3.14.
  PythonProcess(pid_t process, const PythonSymbols& symbols);

  /// Of its main thread, the innermost first. Empty if that runs no Python code, or if they change
  /// too fast to be read.
  std::vector<StackFrame> frames() const;

 private:
  /// A call that is under way.
  struct Call {
    std::uint64_t frame = 0;
    std::uint64_t code = 0;
    std::int64_t offset = 0;  // of the instruction that it is at, in bytes
  };

  std::string bytes_at(std::uint64_t address, std::uint64_t size) const;
  template <class T = std::uint64_t>
  T at(std::uint64_t address) const;
  std::string text_at(std::uint64_t address) const;
  std::uint64_t innermost_frame() const;
  std::vector<Call> calls() const;
  StackFrame frame_of(const Call& call) const;

  File memory_;
  PythonSymbols symbols_;
  const PythonLayout* layout_ = nullptr;
};

}  // namespace rankbar::detail
