#include "output/terminal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "launch/launcher.hpp"
#include "os/child.hpp"
#include "os/format.hpp"

namespace rankbar::detail {

std::optional<Terminal> Terminal::find(const File& standard_error) try {
  const auto owner = owner_of_standard_error(standard_error);
  if (!owner) return std::nullopt;
  const std::string path = format_text("/proc/{}/fd/2", *owner);
  struct stat info {};
  if (stat(path.c_str(), &info) != 0 || !S_ISCHR(info.st_mode)) return std::nullopt;
  File file = File::open(path, O_WRONLY);
  if (isatty(file.descriptor()) == 0) return std::nullopt;
  return Terminal(std::move(file), *owner, path);
} catch (const std::system_error&) {
  return std::nullopt;
}

Terminal::Terminal(File file, pid_t owner, const std::string& path)
    : file_(std::move(file)), writes_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), owner_(owner) {
  inotify_add_watch(writes_.descriptor(), path.c_str(), IN_MODIFY);
}

bool Terminal::was_written_to() const {
  std::array<char, 1024> events;  // equal events are merged into one
  return read(writes_.descriptor(), events.data(), events.size()) > 0;
}

WindowSize Terminal::size() const {
  winsize size{};
  ioctl(file_.descriptor(), TIOCGWINSZ, &size);
  return {size.ws_col, size.ws_row};
}

bool Terminal::in_foreground() const { return detail::in_foreground(owner_); }
bool Terminal::try_lock() const { return flock(file_.descriptor(), LOCK_EX | LOCK_NB) == 0; }
void Terminal::unlock() const { flock(file_.descriptor(), LOCK_UN); }

File Terminal::guard(const std::string& last_output) const {
  Pipe pipe;
  start_detached(
      {"/bin/sh", "-c", R"(read -r line || printf %s "$1")", "rankbar-guard", last_output}, {},
      pipe.out, file_);
  return std::move(pipe.in);
}

}  // namespace rankbar::detail
