#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "cli/run/outputs.hpp"
#include "cli/run/own_logs.hpp"
#include "cli/run/run.hpp"
#include "cli/run/shared_page.hpp"
#include "cli/run/stdio_buffers.hpp"
#include "logs/followed_files.hpp"
#include "logs/progress_reader.hpp"

namespace rankbar::cli {

/// Reads a running program's Progress, from its outputs, its files and its input.
class ProgramProgress {
 public:
  using Show = std::function<void(const Progress&, const ProgressRules&)>;

  /// Call it before the program starts, since it notes what the files already hold.
  ProgramProgress(const RunOptions& options, const Recognition& known, int rank,
                  const Outputs& outputs, const SharedPage& page, Show show);
  ProgramProgress(const ProgramProgress&) = delete;
  ProgramProgress& operator=(const ProgramProgress&) = delete;

  /// Reads a bounded amount, and shows what has changed. Returns whether there may be more.
  bool read(pid_t program, double now);
  /// For when the program has ended.
  void finish(bool failed);

  const Progress& shown() const { return shown_; }
  /// The run that is shown, and how it was started. Null until a program is recognised.
  const ProgressReader* run() const {
    return own_log_ != nullptr ? own_log_->reader().run() : reader_.run();
  }
  const Invocation& invocation() const {
    return own_log_ != nullptr ? own_log_->invocation() : invocation_;
  }
  bool has_found_followed_file() const { return followed_ && followed_->has_found_a_file(); }
  /// Whether the output is no longer read, since another program writes to the same file.
  bool has_left_a_shared_file() const { return has_left_a_shared_file_; }

 private:
  struct Relayed {
    ByteRing& copies;
    LineSplitter lines;
  };

  LineSplitter::OnLine on_line_of(OutputReader& reader, int source);
  const LineSplitter* lines_of_standard_output() const;
  void note_output(const LineSplitter& lines, std::string_view bytes);
  bool read_outputs();
  bool read_files(double now);
  void read_unflushed(double now);
  void read_own_logs(double now, bool is_last);
  std::shared_ptr<const InputPlan> plan_for(const ProgressReader& run);
  void show_if_newer(const OutputReader& reader);
  /// `run` is its number among the runs of that reader.
  void show_if_newer(Progress progress, std::int64_t run, const ProgressRules& rules);

  const Outputs& outputs_;
  const SharedPage& page_;
  const Show show_;
  const Recognition& known_;
  const bool is_rank_0_;
  const bool is_launcher_;
  pid_t program_ = 0;
  Invocation invocation_;
  OutputReader reader_;
  std::deque<Relayed> relayed_;
  std::deque<FollowedFiles> output_files_;
  std::optional<FollowedFiles> followed_;
  std::optional<OwnLogs> own_logs_;
  const LogFile* own_log_ = nullptr;  // while it is shown in place of the outputs
  std::int64_t runs_before_ = 0;      // in the logs that were shown before
  bool has_left_a_shared_file_ = false;
  bool outputs_have_ended_ = false;
  double next_input_check_ = 0;
  double next_file_check_ = 0;
  Progress shown_;
  Progress printed_;  // by the outputs

  std::uint64_t output_bytes_ = 0;  // of all outputs
  double next_look_at_buffer_ = 0;
  std::uint64_t output_bytes_at_look_ = 0;
  OutputTail tail_;                    // of standard output
  std::size_t unflushed_read_ = 0;     // how much of the buffer `ahead_` has read
  std::optional<OutputReader> ahead_;  // a copy of `reader_` that has also read that
  std::optional<LineSplitter> ahead_lines_;
};

}  // namespace rankbar::cli
