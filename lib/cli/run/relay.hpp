#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>

#include "cli/run/byte_ring.hpp"
#include "cli/run/helper_process.hpp"
#include "os/child.hpp"

namespace rankbar::cli {

/// What a relay shares with the parent and the monitor.
struct RelayState {
  enum class Turn : std::uint8_t { nobody, program, rankbar };

  ByteRing copies;
  std::atomic<bool> is_reading{false};  // the relay may have bytes that are not yet in `copies`
  /// Who may write to the real output. The program keeps its turn until its line has ended.
  std::atomic<Turn> turn{Turn::nobody};
  std::atomic<bool> rankbar_waits{false};  // for its turn; written by the monitor
  /// The errno of output that was lost without the program's knowledge. Written by the relay.
  std::atomic<int> loss{0};
  std::atomic<bool> has_finished{false};  // set by the relay, unless it is killed first
};

/// Stands between one output of the program and its real destination. A process of its own copies
/// every byte there, and leaves a copy for the monitor. It ends only when nobody has the output
/// open any more, so what the program has written arrives even if the rank is killed.
class Relay {
 public:
  /// `target` is our standard output or error. The program gets a terminal if that is one, and
  /// otherwise a pipe. With `keeps_lines_whole`, the half line at the end of a full buffer waits
  /// for its other half. Throws std::system_error.
  Relay(int target, bool keeps_lines_whole);

  /// The descriptor to give to the program.
  int programs_end() const { return programs_end_.descriptor(); }
  int target() const { return target_; }
  RelayState& state() const { return state_; }

  /// For the monitor: whether the program may have written to its pipe what is not yet among the
  /// copies.
  bool has_bytes_to_copy() const;

  /// The relay writes to the eventfd `wake_monitor` when copies pile up. Throws std::system_error.
  void start(int wake_monitor);
  /// Those that the parent needs from then on.
  std::vector<int> descriptors() const;
  /// Gives the program's terminal the size of the real one.
  void copy_window_size() const noexcept;
  void resume() const noexcept { process_.signal(SIGCONT); }

  /// For when the program has ended. The result can be read once all that it wrote has arrived.
  int finish() noexcept;

 private:
  const int target_;
  const bool keeps_lines_whole_;
  RelayState& state_ = make_shared_with_children<RelayState>();
  detail::File source_;
  detail::File programs_end_;
  detail::File pipe_;      // only a path to it, so it is neither a reader nor a writer
  detail::File terminal_;  // the real one, if the target is one
  detail::File control_;
  HelperProcess process_;
};

}  // namespace rankbar::cli
