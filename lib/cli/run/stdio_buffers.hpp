#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cli/run/shared_page.hpp"

namespace rankbar::cli {

/// What the program has printed through C's `stdout`, and still holds back in its buffer. It is
/// read from the program's memory, which the program does not notice. `output` is "DEVICE:INODE" of
/// the file that the bytes must be meant for, or empty for any. Empty if there are none, or if the
/// system forbids reading them.
std::string unflushed_output(const SharedPage& page, const std::string& output);

/// The same, for a file that the program has opened with fopen.
std::string unflushed_in_file(const SharedPage& page, const std::filesystem::path& path);

/// A process empties its buffer only after the write, in which it may block, stop or lose its core
/// for any time. This keeps the end of an output, to tell whether a buffer's bytes are already in
/// it.
class OutputTail {
 public:
  void add(std::string_view bytes);
  /// Call it with what each look at the buffer has found.
  void note_look(const std::string& buffer);
  /// Of the last look.
  const std::string& buffer() const { return buffer_; }
  /// Whether the output may hold that buffer, or the start of it.
  bool may_hold_buffer() const;

 private:
  static constexpr std::size_t least_kept = 64 << 10;

  std::string tail_;
  std::string buffer_;
  std::size_t since_look_ = 0;    // bytes of output
  std::size_t since_change_ = 0;  // the same, since the last look that found another buffer
  bool has_grown_alone_ = false;  // the buffer has grown, and no output has come since
};

}  // namespace rankbar::cli
