#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "cli/run/outputs.hpp"
#include "cli/run/run.hpp"
#include "cli/run/shared_page.hpp"
#include "cli/run/stdio_buffers.hpp"
#include "logs/followed_files.hpp"
#include "logs/progress_reader.hpp"

namespace rankbar::cli {

/// Reads a running program's Progress, from its outputs, its files and its input.
class ProgramProgress {
 public:
  using Show = std::function<void(const Progress&)>;

  /// Call it before the program starts, since it notes what the files already hold.
  ProgramProgress(const RunOptions& options, const ProgressRules& rules, int rank,
                  const Outputs& outputs, const SharedPage& page, Show show);
  ProgramProgress(const ProgramProgress&) = delete;
  ProgramProgress& operator=(const ProgramProgress&) = delete;

  /// Reads a bounded amount, and shows what has changed. Returns whether there may be more.
  bool read(double now);
  /// For when the program has ended.
  void finish(bool failed);

  const Progress& shown() const { return shown_; }
  const ProgressReader& reader() const { return reader_; }
  bool has_found_followed_file() const { return followed_ && followed_->has_found_a_file(); }
  /// Whether the output is no longer read, since another program writes to the same file.
  bool has_left_a_shared_file() const { return has_left_a_shared_file_; }

 private:
  struct Relayed {
    ByteRing& copies;
    LineSplitter lines;
  };

  LineSplitter::OnLine on_line_of(ProgressReader& reader, int source);
  const LineSplitter* lines_of_standard_output() const;
  void note_output(const LineSplitter& lines, std::string_view bytes);
  bool read_outputs();
  bool read_files(double now);
  void read_unflushed(double now);
  void show_if_newer(const Progress& progress);

  const Outputs& outputs_;
  const SharedPage& page_;
  const Show show_;
  const std::optional<InputRules> input_;
  const bool is_launcher_;
  ProgressReader reader_;
  std::deque<Relayed> relayed_;
  std::deque<FollowedFiles> output_files_;
  std::optional<FollowedFiles> followed_;
  bool has_left_a_shared_file_ = false;
  bool outputs_have_ended_ = false;
  double input_modified_at_ = -1;
  double next_file_check_ = 0;
  Progress shown_;

  std::uint64_t output_bytes_ = 0;  // of all outputs
  double next_look_at_buffer_ = 0;
  std::uint64_t output_bytes_at_look_ = 0;
  OutputTail tail_;                      // of standard output
  std::size_t unflushed_read_ = 0;       // how much of the buffer `ahead_` has read
  std::optional<ProgressReader> ahead_;  // a copy of `reader_` that has also read that
  std::optional<LineSplitter> ahead_lines_;
};

}  // namespace rankbar::cli
