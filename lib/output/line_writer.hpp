#pragma once

#include <memory>
#include <string>

#include "os/file.hpp"

namespace rankbar::detail {

/// Takes rankbar's lines to standard error. `rankbar run` and Python each have a way of their own.
class LineWriter {
 public:
  virtual ~LineWriter() = default;

  /// `line` ends in a newline. It may wait. Throws std::system_error.
  virtual void write(const File& standard_error, const std::string& line) {
    standard_error.write(line);
  }
  /// From now on, `write` does not wait for the program. Any thread may call it.
  virtual void stop_waiting() {}
};

/// The one that this process's later Jobs use. Set it before the first.
inline std::shared_ptr<LineWriter>& line_writer() {
  static auto& writer = *new std::shared_ptr<LineWriter>(std::make_shared<LineWriter>());
  return writer;
}

}  // namespace rankbar::detail
