#include "cli/run/between_lines.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/thread.hpp"

namespace rankbar::cli {
namespace {

detail::File standard_error_for_reading() {
  struct stat state {};
  const bool is_file = fstat(STDERR_FILENO, &state) == 0 && S_ISREG(state.st_mode);
  return detail::File(is_file ? open("/proc/self/fd/2", O_RDONLY | O_CLOEXEC) : -1);
}

bool ends_with_a_whole_line(const detail::File& file) {
  const off_t size = lseek(file.descriptor(), 0, SEEK_END);
  char last = '\n';
  if (size > 0) std::ignore = pread(file.descriptor(), &last, 1, size - 1);
  return last == '\n';
}

}  // namespace

// A terminal shows the live bar from the same thread, which must not wait.
BetweenLines::BetweenLines(RelayState* relay)
    : relay_(isatty(STDERR_FILENO) == 0 ? relay : nullptr), file_(standard_error_for_reading()) {}

/// The program may write between the last look and our line. That is unlikely once many looks have
/// shown that it is at rest, or that it writes whole lines.
bool BetweenLines::take_turn_in_file() const {
  constexpr int looks = 20;
  for (int look = 1; ends_with_a_whole_line(file_); ++look) {
    if (look == looks || !waits_) return true;
    detail::Wakeup().sleep(0.0005);
  }
  return false;
}

bool BetweenLines::take_turn_in_relay() const {
  auto free = RelayState::Turn::nobody;
  relay_->rankbar_waits = true;
  return relay_->turn.compare_exchange_strong(free, RelayState::Turn::rankbar);
}

void BetweenLines::write(const detail::File& standard_error, const std::string& line) {
  const auto take_turn = [&] {
    return relay_ != nullptr ? take_turn_in_relay() : !file_ || take_turn_in_file();
  };
  bool has_turn = take_turn();
  for (double nap = 0.001; !has_turn && waits_; nap = std::min(2 * nap, 0.02)) {
    detail::Wakeup().sleep(nap);
    has_turn = take_turn();
  }
  standard_error.write(has_turn ? line : "\n" + line);
  if (relay_ == nullptr) return;
  auto own = has_turn ? RelayState::Turn::rankbar : RelayState::Turn::program;
  relay_->turn.compare_exchange_strong(own, RelayState::Turn::nobody);
  relay_->rankbar_waits = false;
}

}  // namespace rankbar::cli
