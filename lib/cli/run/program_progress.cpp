#include "cli/run/program_progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <span>

#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "output/log.hpp"
#include "outside/host_processes.hpp"

namespace rankbar::cli {
namespace {

constexpr std::int64_t passes_in_a_run = std::int64_t{1} << 32;
constexpr int followed_source = 3;  // the outputs go by the numbers of their descriptors

OutputReader reader_for(const RunOptions& options, const Recognition& known,
                        OutputReader::FindPlan find) {
  if (known.rules) return {known.rules, options.given(), std::move(find)};
  return {known.programs, options.given(), std::move(find)};
}

Invocation own_invocation(const detail::Strings& command, const detail::Strings& arguments) {
  Invocation own = invocation_of(getpid());
  own.arguments = arguments;
  // A launcher may start the program in another folder, whose files are not the ones here.
  const detail::Strings folder_options{"-wd", "-wdir", "--wdir", "-C", "-D", "--chdir"};
  for (const std::string& word : std::span(command).first(command.size() - arguments.size())) {
    if (std::ranges::count(folder_options, word.substr(0, word.find('='))) > 0) own.folder.clear();
  }
  return own;
}

}  // namespace

ProgramProgress::ProgramProgress(const RunOptions& options, const Recognition& known, int rank,
                                 const Outputs& outputs, const SharedPage& page, Show show)
    : outputs_(outputs),
      page_(page),
      show_(std::move(show)),
      known_(known),
      is_rank_0_(rank == 0),
      is_launcher_(starts_a_launcher(options)),
      invocation_(own_invocation(options.command, known.arguments)),
      reader_(
          reader_for(options, known, [this](const ProgressReader& run) { return plan_for(run); })),
      shown_(reader_.run() != nullptr ? reader_.run()->progress() : Progress{}) {
  shown_.pass += passes_in_a_run;
  for (const Relay& relay : outputs.relays())
    relayed_.push_back({relay.state().copies, LineSplitter(on_line_of(reader_, relay.target()))});
  for (const int descriptor : outputs.files()) {
    output_files_.emplace_back(detail::format_text("/proc/self/fd/{}", descriptor), false,
                               on_line_of(reader_, descriptor));
  }
  if (rank != 0) return;
  const detail::Strings files = known.rules && !invocation_.folder.empty()
                                    ? completed(known.rules->follow, invocation_, nullptr)
                                    : detail::Strings{};
  if (options.follow || !files.empty())
    followed_.emplace(options.follow ? *options.follow : files[0], !options.follow,
                      on_line_of(reader_, followed_source));
  if (!options.match && !options.follow) own_logs_.emplace(known.programs, options, page);
}

/// The input is read only by the monitor, since it may be on a file server that does not answer.
std::shared_ptr<const InputPlan> ProgramProgress::plan_for(const ProgressReader& run) {
  if (program_ == 0 || !is_rank_0_) return nullptr;
  if (!known_.rules) {
    // The command may be a script, whose arguments are not the program's.
    const std::vector<pid_t> processes = detail::process_tree(program_);
    if (Invocation seen = invocation_of(busiest_of(processes)); !seen.arguments.empty())
      invocation_ = std::move(seen);
  }
  return find_plan(run, invocation_);
}

LineSplitter::OnLine ProgramProgress::on_line_of(OutputReader& reader, int source) {
  return [this, &reader, source](std::string_view line) {
    if (detail::is_log_line(line)) return;  // our own, in the same file
    const std::int64_t runs = reader.state().runs;
    const ProgressRules* rules = reader.run() != nullptr ? &reader.run()->rules() : nullptr;
    const std::int64_t pass =
        rules != nullptr ? reader.run()->state().positions.progress().pass : 0;
    reader.read_line(line, source);
    if (rules == nullptr || own_log_ != nullptr) return;
    if (reader.state().runs != runs)
      return show_if_newer(reader.state().previous_run, runs, *rules);
    if (reader.run()->state().positions.progress().pass != pass)
      show_if_newer(reader.run()->state().previous_pass, runs, *rules);
  };
}

/// What was read from the buffer comes again when the program flushes it.
void ProgramProgress::show_if_newer(Progress progress, std::int64_t run,
                                    const ProgressRules& rules) {
  run += runs_before_;
  progress.pass += run * passes_in_a_run;
  const bool is_same_run = shown_.pass / passes_in_a_run == run;
  if (progress.pass < shown_.pass || progress == shown_ ||
      (is_same_run && progress.lines < shown_.lines) ||
      (progress.lines == 0 && !(is_same_run && known_.rules)))
    return;
  shown_ = progress;
  show_(progress, rules);
}

void ProgramProgress::show_if_newer(const OutputReader& reader) {
  if (reader.run() == nullptr) return;
  const Progress progress = reader.run()->progress();
  const bool is_own_log = own_log_ != nullptr && &reader == &own_log_->reader();
  if (!is_own_log && (progress.lines > 0 || printed_.lines == 0)) printed_ = progress;
  if (is_own_log || own_log_ == nullptr)
    show_if_newer(progress, reader.state().runs, reader.run()->rules());
}

/// They are needed only while the outputs show no progress, or no end.
void ProgramProgress::read_own_logs(double now, bool is_last) {
  const Progress& printed = printed_;
  const bool is_going =
      printed.lines > 0 && (printed.ending == Ending::none || known_.rules || is_last);
  const auto has_end = [](const Progress& one) {
    return one.end || one.convergence.ends_the_work();
  };
  const bool are_needed = own_logs_ && !(is_going && has_end(printed) && own_log_ == nullptr);
  const LogFile* log = are_needed ? own_logs_->read(program_, now, is_last) : nullptr;
  if (log == nullptr) return;
  const Progress logged = log->progress();
  if (is_going && (!has_end(logged) || (logged.ending != Ending::none &&
                                        printed.ending == Ending::none && !known_.rules)))
    log = nullptr;
  // The log of a run that the outputs have shown to its end has nothing to add.
  if (own_log_ == nullptr && printed.lines > 0 && logged.ending != Ending::none) log = nullptr;
  if (std::exchange(own_log_, log) != log && shown_.lines > 0)
    runs_before_ = shown_.pass / passes_in_a_run;
  if (log != nullptr) show_if_newer(log->reader());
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
  const ProgressReader* run = reader_.run();
  if (run != nullptr && run->rules().input && run->rules().input->reread &&
      now >= next_input_check_) {
    next_input_check_ = now + std::clamp(now / 50, 0.2, 10.0);
    reader_.find_plan_again();
    ahead_.reset();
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
    show_if_newer(*ahead_);
  }
  next_look_at_buffer_ = now + std::clamp(200 * cost.seconds(), 0.04, 1.0);
}

bool ProgramProgress::read(pid_t program, double now) {
  if (std::exchange(program_, program) == 0) reader_.find_plan_again();
  const bool has_more_files = read_files(now);
  const bool has_more_output = read_outputs();
  show_if_newer(reader_);
  if (!has_more_output) read_unflushed(now);
  read_own_logs(now, false);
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
  show_if_newer(reader_);
  read_own_logs(0, true);
}

}  // namespace rankbar::cli
