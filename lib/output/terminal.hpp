#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

#include "os/file.hpp"

namespace rankbar::detail {

struct WindowSize {
  int columns = 0;
  int rows = 0;

  bool operator==(const WindowSize&) const = default;
};

/// The terminal that the user started the job from, opened directly.
class Terminal {
 public:
  /// Nothing if standard error does not end up on a terminal of this host.
  static std::optional<Terminal> find(const File& standard_error);

  /// Ranks get no SIGWINCH, so ask before each frame.
  WindowSize size() const;
  bool in_foreground() const;
  /// Whether any process has written to the terminal since the last call.
  bool was_written_to() const;
  /// Whether this is the one Job, of any process, that may draw here. Lasts until `unlock`.
  bool try_lock() const;
  void unlock() const;
  void write(std::string_view bytes) const { file_.write(bytes); }

  /// Starts a process that writes `last_output` to the terminal when this one ends, however it
  /// ends. Writing a line to the returned pipe cancels that. Throws std::system_error.
  [[nodiscard]] File guard(const std::string& last_output) const;

 private:
  Terminal(File file, pid_t owner, const std::string& path);

  File file_;
  File writes_;  // inotify's events
  pid_t owner_;
};

}  // namespace rankbar::detail
