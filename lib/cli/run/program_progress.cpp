#include "cli/run/program_progress.hpp"

#include <unistd.h>

#include <algorithm>

#include "os/clock.hpp"
#include "os/format.hpp"
#include "output/log.hpp"

namespace rankbar::cli {
namespace {

constexpr int followed_source = 3;  // the outputs go by the numbers of their descriptors

ProgressReader::Options reader_options(const RunOptions& options) {
  return {options.total ? std::optional(static_cast<double>(*options.total)) : options.source,
          options.source.has_value(), options.match.has_value()};
}

}  // namespace

ProgramProgress::ProgramProgress(const RunOptions& options, const ProgressRules& rules, int rank,
                                 const Outputs& outputs, const SharedPage& page, Show show)
    : outputs_(outputs),
      page_(page),
      show_(std::move(show)),
      input_(rank == 0 ? rules.input : std::nullopt),
      is_launcher_(starts_a_launcher(options)),
      reader_(rules, reader_options(options)),
      shown_(reader_.progress()) {
  for (const Relay& relay : outputs.relays())
    relayed_.push_back({relay.state().copies, LineSplitter(on_line_of(reader_, relay.target()))});
  for (const int descriptor : outputs.files()) {
    output_files_.emplace_back(detail::format_text("/proc/self/fd/{}", descriptor), false,
                               on_line_of(reader_, descriptor));
  }
  if (rank == 0 && (options.follow || !rules.follow.empty())) {
    followed_.emplace(options.follow.value_or(rules.follow), !options.follow,
                      on_line_of(reader_, followed_source));
  }
}

LineSplitter::OnLine ProgramProgress::on_line_of(ProgressReader& reader, int source) {
  return [this, &reader, source](std::string_view line) {
    if (detail::is_log_line(line)) return;  // our own, in the same file
    const std::int64_t pass = reader.progress().pass;
    reader.read_line(line, source);
    if (reader.progress().pass != pass) show_if_newer(reader.previous_pass());
  };
}

/// What was read from the buffer comes again when the program flushes it.
void ProgramProgress::show_if_newer(const Progress& progress) {
  if (progress.lines < shown_.lines || progress.pass < shown_.pass || progress == shown_) return;
  shown_ = progress;
  show_(progress);
}

/// Null unless the program's standard output is read.
const LineSplitter* ProgramProgress::lines_of_standard_output() const {
  if (!relayed_.empty() && outputs_.relays().front().target() == STDOUT_FILENO)
    return &relayed_.front().lines;
  if (!output_files_.empty() && outputs_.files().front() == STDOUT_FILENO)
    return output_files_.front().lines();
  return nullptr;
}

void ProgramProgress::note_output(const LineSplitter& lines, std::string_view bytes) {
  output_bytes_ += bytes.size();
  if (&lines == lines_of_standard_output()) tail_.add(bytes);
}

bool ProgramProgress::read_outputs() {
  bool has_more = false;
  for (Relayed& output : relayed_) {
    const std::string_view bytes = output.copies.front().substr(0, ByteRing::capacity / 8);
    if (bytes.empty()) continue;
    if (output.copies.take_gap()) output.lines.skip_line();
    output.lines.add(bytes);
    output.copies.take(bytes.size());
    note_output(output.lines, bytes);
    has_more = has_more || output.copies.size() >= ByteRing::capacity / 8 || outputs_have_ended_;
  }
  if (!output_files_.empty() && outputs_.is_a_file_shared()) {
    output_files_.clear();
    has_left_a_shared_file_ = true;
  }
  for (FollowedFiles& file : output_files_) {
    const auto on_bytes = [&](std::string_view bytes) { note_output(*file.lines(), bytes); };
    has_more = file.read(on_bytes) || has_more;
  }
  return has_more;
}

bool ProgramProgress::read_files(double now) {
  if (now < next_file_check_) return false;
  if (input_ && (input_modified_at_ < 0 || input_->reread)) {
    const double modified_at = detail::modified_at(input_->path);
    if (std::exchange(input_modified_at_, modified_at) != modified_at) {
      reader_.set_plan(read_plan(*input_));
      ahead_.reset();
    }
  }
  const bool has_more = followed_ && followed_->read();
  // The file may be on a shared file system, so an older job looks less often.
  next_file_check_ = has_more ? now : now + std::clamp(now / 200, 0.04, 1.0);
  return has_more;
}

/// The buffer's bytes follow those that have been read only if none are on their way, and if they
/// have not been read themselves. So they count once a second look finds them still there, no
/// output has come between the two, and the output does not hold them.
void ProgramProgress::read_unflushed(double now) {
  const LineSplitter* lines = lines_of_standard_output();
  if (lines == nullptr || (!outputs_.buffered_output() && !is_launcher_) ||
      now < next_look_at_buffer_)
    return;
  const detail::Stopwatch cost{};
  std::string buffer =
      unflushed_output(page_, is_launcher_ ? "" : outputs_.buffered_output().value_or(""));
  const bool is_relayed = !relayed_.empty() && lines == &relayed_.front().lines;
  if (!buffer.empty() && is_relayed && outputs_.relays().front().has_bytes_to_copy())
    buffer.clear();
  const std::string before = tail_.buffer();
  tail_.note_look(buffer);
  if (std::exchange(output_bytes_at_look_, output_bytes_) != output_bytes_ ||
      !buffer.starts_with(before)) {
    ahead_.reset();
  } else if (!before.empty() && (!ahead_ || unflushed_read_ < before.size()) &&
             !tail_.may_hold_buffer()) {
    if (!ahead_) {
      ahead_lines_.emplace(*lines, on_line_of(ahead_.emplace(reader_), STDOUT_FILENO));
      unflushed_read_ = 0;
    }
    ahead_lines_->add(
        std::string_view(before).substr(std::exchange(unflushed_read_, before.size())));
    show_if_newer(ahead_->progress());
  }
  next_look_at_buffer_ = now + std::clamp(200 * cost.seconds(), 0.04, 1.0);
}

bool ProgramProgress::read(double now) {
  const bool has_more_files = read_files(now);
  const bool has_more_output = read_outputs();
  show_if_newer(reader_.progress());
  if (!has_more_output) read_unflushed(now);
  return has_more_files || has_more_output;
}

void ProgramProgress::finish(bool failed) {
  outputs_have_ended_ = true;
  // Some other process may keep writing to a file.
  for (const detail::Stopwatch reading{}; reading.seconds() < 5;) {
    next_file_check_ = 0;
    const bool has_more_files = read_files(0);
    if (!read_outputs() && !has_more_files) break;
  }
  // A program that was cut off may have left half of a number.
  if (!failed) {
    for (Relayed& output : relayed_) output.lines.end_line();
    for (FollowedFiles& file : output_files_) file.finish();
    if (followed_) followed_->finish();
  }
  show_if_newer(reader_.progress());
}

}  // namespace rankbar::cli
