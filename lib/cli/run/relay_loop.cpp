#include "cli/run/relay_loop.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <sys/time.h>
#include <array>
#include <cstring>
#include <string>

#include "os/clock.hpp"

namespace rankbar::cli {
namespace {

using Turn = RelayState::Turn;

bool is_readable(int descriptor) {
  pollfd readable{descriptor, POLLIN, 0};
  return poll(&readable, 1, 0) > 0;
}

/// Waits until the condition holds, but not for longer than `seconds`.
template <class Condition>
bool wait_until(double seconds, Condition holds) {
  if (holds()) return true;
  for (const detail::Stopwatch waited{}; waited.seconds() < seconds;) {
    detail::Wakeup().sleep(0.0005);
    if (holds()) return true;
  }
  return false;
}

/// Makes every call that blocks fail with EINTR after a while.
void interrupt_now_and_then() {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  sigset_t alarm_only;
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &alarm_only, nullptr);
  const itimerval period{{4, 0}, {4, 0}};
  setitimer(ITIMER_REAL, &period, nullptr);
}

class RelayLoop {
 public:
  RelayLoop(const RelaySetup& setup, RelayState& state)
      : setup_(setup), state_(state), is_terminal_(tcgetattr(setup.source, &modes_) == 0) {
    struct stat target {};
    is_file_ = fstat(setup.target, &target) == 0 && S_ISREG(target.st_mode);
  }

  /// When it returns, the process ends. That closes the source, so the program gets the error at
  /// its next write, as it would have from the target.
  void run() {
    std::array<pollfd, 3> events{
        {{setup_.source, POLLIN, 0}, {setup_.target, 0, 0}, {-1, POLLIN, 0}}};
    for (bool is_open = true; is_open && events[1].revents == 0;) {
      events[2].fd = setup_.control;
      // The reader may be waiting for the half line that is held.
      const int ready = poll(events.data(), events.size(), held_.empty() ? -1 : 500);
      if (ready == 0) is_open = write_held_bytes();
      if (ready <= 0) continue;
      if (events[0].revents != 0) is_open = copy_piece();
      if (events[2].revents == 0) continue;
      is_open = is_open && copy_the_rest() && write_held_bytes();
      copy_terminal_modes();
      finish();
    }
    write_held_bytes();
    state_.has_finished = true;
  }

 private:
  /// Copies what the program wrote before it ended. A process that it left behind may write on.
  bool copy_the_rest() {
    int in_pipe = 0;
    ioctl(setup_.source, FIONREAD, &in_pipe);
    constexpr std::size_t more_than_a_terminal_holds = 256 << 10;
    const std::size_t end =
        copied_ + (is_terminal_ ? more_than_a_terminal_holds : static_cast<std::size_t>(in_pipe));
    while (copied_ < end && is_readable(setup_.source)) {
      if (!copy_piece()) return false;
    }
    return true;
  }

  /// Lets the parent end.
  void finish() {
    setup_.keeps_lines_whole = false;
    state_.has_finished = is_skipping_ = true;
    close(std::exchange(setup_.control, -1));
  }

  /// The caller may read only once the parent has ended, and the bytes that block the relay may be
  /// those of a process that the program left behind. They still arrive, since the relay lives on.
  void finish_if_only_others_may_wait() {
    constexpr double patience = 10;
    pollfd without_writers{setup_.source, 0, 0};
    if (!is_terminal_ && since_write_.seconds() > patience && is_readable(setup_.control) &&
        poll(&without_writers, 1, 0) == 0)
      finish();
  }

  /// Where the next piece is read to. The program is not kept waiting for a monitor that is stuck.
  std::span<char> room_for_piece() {
    ByteRing& copies = state_.copies;
    if (is_skipping_ && !state_.has_finished && copies.size() == 0) {
      copies.mark_gap();
      is_skipping_ = false;
    }
    is_skipping_ = is_skipping_ || !wait_until(1, [&] { return !copies.room().empty(); });
    return is_skipping_ ? spare_ : copies.room();
  }

  /// Returns false at the end of the source or of the target.
  bool copy_piece() {
    const std::span<char> room = room_for_piece();
    state_.is_reading = true;
    const ssize_t got = read(setup_.source, room.data(), room.size());
    state_.is_reading = got > 0;
    if (got <= 0) return got < 0 && errno == EINTR;
    const std::string_view piece(room.data(), static_cast<std::size_t>(got));
    copied_ += piece.size();
    copy_terminal_modes();
    // The copy goes first, so that progress shows even while the target's reader is slow.
    if (!is_skipping_) {
      constexpr std::size_t pile = ByteRing::capacity / 4;
      const std::size_t before = state_.copies.size();
      state_.copies.add(piece.size());
      if (before < pile && before + piece.size() >= pile) eventfd_write(setup_.wake_monitor, 1);
    }
    state_.is_reading = false;
    constexpr std::size_t stdio_buffer = 4096;
    const bool may_be_cut = piece.size() % stdio_buffer == 0 || piece.size() == room.size();
    const std::size_t last_newline = piece.rfind('\n');
    const bool has_newline = last_newline != std::string_view::npos;
    const bool holds = setup_.keeps_lines_whole && may_be_cut && has_newline;
    if (!holds && held_.empty() && !(has_newline && state_.rankbar_waits)) return pass_on(piece);

    const std::size_t lines = has_newline ? last_newline + 1 : piece.size();
    held_ += piece.substr(0, lines);
    if (!write_held_bytes()) return false;
    wait_until(0.1, [&] { return !has_newline || !state_.rankbar_waits; });
    state_.rankbar_waits = false;  // a monitor that lives asks again
    held_ = piece.substr(lines);
    return holds || write_held_bytes();
  }

  bool write_held_bytes() {
    const bool is_open = pass_on(held_);
    held_.clear();
    return is_open;
  }

  bool pass_on(std::string_view bytes) {
    if (bytes.empty()) return true;
    wait_until(1, [&] {
      Turn seen = Turn::nobody;
      return state_.turn.compare_exchange_strong(seen, Turn::program) || seen == Turn::program;
    });
    state_.turn = Turn::program;
    const bool is_open = write_fully(bytes);
    if (bytes.back() == '\n' || !is_open) state_.turn = Turn::nobody;
    return is_open;
  }

  bool write_fully(std::string_view bytes) {
    for (since_write_ = {}; !bytes.empty(); finish_if_only_others_may_wait()) {
      const ssize_t written = write(setup_.target, bytes.data(), bytes.size());
      if (written >= 0) {
        since_write_ = {};
        bytes.remove_prefix(static_cast<std::size_t>(written));
      } else if (errno == EAGAIN) {
        pollfd writable{setup_.target, POLLOUT, 0};
        poll(&writable, 1, -1);
      } else if (errno == EINTR) {
        continue;
      } else if (is_file_) {
        state_.loss = errno;  // a pipe cannot give the program this error, and the disk may recover
        return true;
      } else {
        if (errno == EPIPE && has_spared_program_a_sigpipe(bytes.size())) state_.loss = EPIPE;
        return false;
      }
    }
    return true;
  }

  /// Whether the program could end only because the relay took more than the target has room for.
  bool has_spared_program_a_sigpipe(std::size_t unwritten) const {
    int in_source = 0;
    int in_target = 0;
    ioctl(setup_.source, FIONREAD, &in_source);
    ioctl(setup_.target, FIONREAD, &in_target);
    pollfd source{setup_.source, 0, 0};
    const bool has_ended =
        poll(&source, 1, 0) > 0 || (!state_.has_finished && is_readable(setup_.control));
    return has_ended && static_cast<long>(unwritten) + in_source + in_target >
                            fcntl(setup_.target, F_GETPIPE_SZ);
  }

  /// A full-screen program sets the keyboard's modes through its output.
  void copy_terminal_modes() {
    termios own{};
    termios real{};
    if (!is_terminal_ || tcgetattr(setup_.source, &own) != 0) return;
    if (own.c_lflag == modes_.c_lflag && own.c_iflag == modes_.c_iflag &&
        std::ranges::equal(own.c_cc, modes_.c_cc))
      return;
    modes_ = own;
    if (tcgetattr(setup_.target, &real) != 0) return;
    own.c_oflag = real.c_oflag;
    tcsetattr(setup_.target, TCSANOW, &own);
  }

  RelaySetup setup_;
  RelayState& state_;
  termios modes_{};
  const bool is_terminal_;
  bool is_file_ = false;
  bool is_skipping_ = false;  // the monitor gets no copies
  std::size_t copied_ = 0;
  detail::Stopwatch since_write_;
  std::string held_;
  std::array<char, 64 << 10> spare_;
};

}  // namespace

void relay_until_the_end(const RelaySetup& setup, RelayState& state) {
  interrupt_now_and_then();
  RelayLoop(setup, state).run();
}

}  // namespace rankbar::cli
