#include "cli/run/relay.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <tuple>

#include "cli/run/relay_loop.hpp"
#include "os/format.hpp"
#include "os/local_socket.hpp"

namespace rankbar::cli {
namespace {

/// The two ends of a new terminal that passes bytes on unchanged.
std::pair<detail::File, detail::File> open_terminal_like(int real) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  detail::File ours(posix_openpt(flags));
  std::array<char, 64> name{};
  termios modes{};
  if (!ours || unlockpt(ours.descriptor()) != 0 ||
      ptsname_r(ours.descriptor(), name.data(), name.size()) != 0 || tcgetattr(real, &modes) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot open a terminal");
  detail::File theirs = detail::File::open(name.data(), flags);
  modes.c_oflag &= ~tcflag_t{OPOST};  // the real terminal does that
  tcsetattr(theirs.descriptor(), TCSANOW, &modes);
  return {std::move(ours), std::move(theirs)};
}

detail::File open_again(const detail::File& file, int flags) {
  const std::string path = detail::format_text("/proc/self/fd/{}", file.descriptor());
  return detail::File(open(path.c_str(), flags | O_CLOEXEC));
}

}  // namespace

Relay::Relay(int target, bool keeps_lines_whole)
    : target_(target), keeps_lines_whole_(keeps_lines_whole) {
  if (isatty(target) != 0) {
    std::tie(source_, programs_end_) = open_terminal_like(target);
    terminal_ = detail::File(fcntl(target, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    copy_window_size();
  } else {
    detail::Pipe pipe;
    source_ = std::move(pipe.out);
    programs_end_ = std::move(pipe.in);
    pipe_ = open_again(source_, O_PATH);
  }
}

bool Relay::has_bytes_to_copy() const {
  int in_pipe = 0;
  if (pipe_) ioctl(open_again(pipe_, O_WRONLY | O_NONBLOCK).descriptor(), FIONREAD, &in_pipe);
  return in_pipe > 0 || state_.is_reading;
}

void Relay::start(int wake_monitor) {
  detail::SocketPair control;
  const RelaySetup setup{source_.descriptor(), target_, control.other.descriptor(), wake_monitor,
                         keeps_lines_whole_};
  process_.start("output-relay", [&] {
    // Neither the parent's end nor a signal to the rank's group may cut the output short.
    prctl(PR_SET_PDEATHSIG, 0);
    setpgid(0, 0);
    close_all_but({setup.source, setup.target, setup.control, setup.wake_monitor});
    relay_until_the_end(setup, state_);
    return 0;
  });
  setpgid(process_.pid(), process_.pid());
  control_ = std::move(control.one);
  source_ = {};
  if (!terminal_) programs_end_ = {};
}

std::vector<int> Relay::descriptors() const {
  return {control_.descriptor(), terminal_.descriptor(), programs_end_.descriptor()};
}

void Relay::copy_window_size() const noexcept {
  winsize size{};
  if (ioctl(terminal_.descriptor(), TIOCGWINSZ, &size) == 0)
    ioctl(programs_end(), TIOCSWINSZ, &size);
}

int Relay::finish() noexcept {
  shutdown(control_.descriptor(), SHUT_WR);
  return control_.descriptor();
}

}  // namespace rankbar::cli
