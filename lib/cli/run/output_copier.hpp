#pragma once

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "system/child.hpp"
#include "system/thread.hpp"

namespace rankbar::cli {

/// Stands between one output of the program and its real destination. It copies every byte there on
/// a thread of its own, and then sends a copy for matching. That thread takes no lock and allocates
/// nothing, so no fault elsewhere in this process can hold it up.
class OutputCopier {
 public:
  static constexpr std::size_t piece_bytes = 32 << 10;
  /// The first byte of each message with a copy.
  enum Mark : char { follows_the_last, follows_a_gap };

  /// `target` is our standard output or error. The program gets a terminal if that is one, and
  /// otherwise a pipe. Throws std::system_error.
  explicit OutputCopier(int target);
  ~OutputCopier();

  /// The descriptor to give to the program, and the inode of that pipe.
  int programs_end() const { return programs_end_.descriptor(); }
  std::optional<ino_t> pipe_inode() const;
  void close_programs_end() { programs_end_ = {}; }
  /// A socket with a message for each piece. It is closed after the last.
  int copies() const { return copies_out_.descriptor(); }
  /// Gives the program's terminal the size of the real one.
  void copy_window_size() const noexcept;

  /// For when the program has ended. Copies what it has written, and then ends.
  void finish() noexcept { stop_.in = {}; }
  bool is_finished() const { return is_finished_; }
  /// If a process that the program left behind still has the output open, leaves one that copies
  /// it.
  void leave_a_copier_if_needed() noexcept;

 private:
  void copy_until_finished() noexcept;
  bool copy_piece(bool for_matching) noexcept;
  bool write_piece(std::size_t size) noexcept;

  const int target_;
  detail::File source_;
  detail::File programs_end_;
  detail::File copies_in_;
  detail::File copies_out_;
  detail::Pipe stop_;
  std::vector<char> message_ = std::vector<char>(1 + piece_bytes);
  bool has_complained_ = false;
  bool source_has_ended_ = false;
  std::atomic<bool> is_finished_{false};  // set by the thread, read by the main thread
  detail::Thread thread_;
};

}  // namespace rankbar::cli
