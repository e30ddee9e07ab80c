#include "cli/run/output_copier.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <string_view>
#include <system_error>

namespace rankbar::cli {
namespace {

[[noreturn]] void throw_cannot(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

/// The two ends of a new terminal that passes bytes on unchanged.
std::pair<detail::File, detail::File> open_terminal_like(int real) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  detail::File ours(posix_openpt(flags));
  std::array<char, 64> name{};
  termios modes{};
  if (!ours || unlockpt(ours.descriptor()) != 0 ||
      ptsname_r(ours.descriptor(), name.data(), name.size()) != 0 || tcgetattr(real, &modes) != 0)
    throw_cannot("cannot open a terminal");
  detail::File theirs = detail::File::open(name.data(), flags);
  modes.c_oflag &= ~tcflag_t{OPOST};  // the real terminal does that
  tcsetattr(theirs.descriptor(), TCSANOW, &modes);
  return {std::move(ours), std::move(theirs)};
}

bool is_readable(int descriptor, int milliseconds) {
  pollfd readable{descriptor, POLLIN, 0};
  return poll(&readable, 1, milliseconds) > 0;
}

}  // namespace

OutputCopier::OutputCopier(int target) : target_(target) {
  if (isatty(target) != 0) {
    std::tie(source_, programs_end_) = open_terminal_like(target);
    copy_window_size();
  } else {
    detail::Pipe pipe;
    source_ = std::move(pipe.out);
    programs_end_ = std::move(pipe.in);
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_cannot("cannot make a socket");
  copies_in_ = detail::File(ends[0]);
  copies_out_ = detail::File(ends[1]);
  const timeval longest_wait{1, 0};
  setsockopt(copies_in_.descriptor(), SOL_SOCKET, SO_SNDTIMEO, &longest_wait, sizeof longest_wait);
  thread_.start(detail::worker_thread_name, [this] { copy_until_finished(); });
}

OutputCopier::~OutputCopier() {
  finish();
  thread_.join();
}

std::optional<ino_t> OutputCopier::pipe_inode() const {
  struct stat state {};
  const bool is_pipe = fstat(programs_end(), &state) == 0 && S_ISFIFO(state.st_mode);
  return is_pipe ? std::optional(state.st_ino) : std::nullopt;
}

void OutputCopier::copy_window_size() const noexcept {
  winsize size{};
  if (ioctl(target_, TIOCGWINSZ, &size) == 0) ioctl(source_.descriptor(), TIOCSWINSZ, &size);
}

/// Returns false if the reader has gone.
bool OutputCopier::write_piece(std::size_t size) noexcept {
  for (std::size_t done = 0; done < size;) {
    const ssize_t written = write(target_, &message_[1 + done], size - done);
    if (written >= 0) {
      done += static_cast<std::size_t>(written);
    } else if (errno == EAGAIN) {
      pollfd writable{target_, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      if (errno == EPIPE) return false;
      // As on a full disk. The program would have gone on too, had it ignored the error.
      constexpr std::string_view text = "rankbar: some of the program's output cannot be written\n";
      if (!std::exchange(has_complained_, true))
        std::ignore = write(STDERR_FILENO, text.data(), text.size());
      break;
    }
  }
  return true;
}

/// Returns false at the end. If the reader has gone, the program learns it at its next write.
bool OutputCopier::copy_piece(bool for_matching) noexcept {
  const ssize_t got = read(source_.descriptor(), &message_[1], piece_bytes);
  if (got < 0 && errno == EINTR) return true;
  const auto size = static_cast<std::size_t>(got);
  if (got <= 0 || !write_piece(size)) {
    // Other threads may read the descriptor's number, so it is replaced rather than closed.
    source_has_ended_ = true;
    const detail::File nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    dup3(nothing.descriptor(), source_.descriptor(), O_CLOEXEC);
    return false;
  }
  if (!for_matching) return true;
  // Once the matching has kept the program waiting, it gets only what it can take at once.
  const int flags = MSG_NOSIGNAL | (message_[0] == follows_a_gap ? MSG_DONTWAIT : 0);
  const bool sent = send(copies_in_.descriptor(), message_.data(), 1 + size, flags) > 0;
  message_[0] = sent ? follows_the_last : follows_a_gap;
  return true;
}

void OutputCopier::copy_until_finished() noexcept {
  std::array<pollfd, 2> events{
      {{source_.descriptor(), POLLIN, 0}, {stop_.out.descriptor(), POLLIN, 0}}};
  bool is_open = true;
  while (is_open && events[1].revents == 0) {
    if (poll(events.data(), events.size(), -1) > 0 && events[0].revents != 0)
      is_open = copy_piece(true);
  }
  // This is more than a pipe or a terminal holds, but a process that is left behind may write on.
  constexpr int most_last_pieces = 256;
  for (int i = 0; is_open && i < most_last_pieces && is_readable(events[0].fd, 0); ++i)
    is_open = copy_piece(true);
  shutdown(copies_in_.descriptor(), SHUT_WR);
  is_finished_ = true;
}

void OutputCopier::leave_a_copier_if_needed() noexcept {
  if (source_has_ended_ || fork() != 0) return;
  for (const int descriptor : detail::open_descriptors()) {
    if (descriptor != target_ && descriptor != source_.descriptor()) close(descriptor);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  while (copy_piece(false)) {
  }
  _exit(0);
}

}  // namespace rankbar::cli
