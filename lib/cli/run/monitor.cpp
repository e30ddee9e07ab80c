#include "cli/run/monitor.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cmath>

#include "api/access.hpp"
#include "cli/run/output_copier.hpp"
#include "cli/run/record_exit.hpp"
#include "join/from_environment.hpp"
#include "runtime/engine.hpp"
#include "system/format.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

using detail::Access;

Monitor::Monitor(const RunOptions& options, const detail::Config& config,
                 const detail::Launch& launch, std::optional<ProgressRules> rules,
                 const detail::SharedPage& page)
    : options_(options),
      config_(config),
      launch_(launch),
      rules_(std::move(rules)),
      name_(options.name.value_or(rules_ ? rules_->name : program_name(options))),
      page_(page) {
  if (!rules_) return;
  const auto end =
      options.total ? std::optional(static_cast<double>(*options.total)) : options.source;
  reader_.emplace(
      *rules_, ProgressReader::Options{end, options.source.has_value(), options.match.has_value()});
  if (launch.rank == 0 && (options.follow || !rules_->follow.empty())) {
    files_.emplace(options.follow.value_or(rules_->follow), !options.follow,
                   [this](std::string_view line) { read_line(line); });
  }
}

void Monitor::read_line(std::string_view line) {
  const Progress before = reader_->progress();
  reader_->read_line(line);
  const Progress& progress = reader_->progress();
  if (progress == before) return;
  // A rank that only says that it is at step 0 would hold back the count of all.
  if (launch_.rank == 0 || progress.position > 0 || has_seen_progress_) bar_->show(progress);
  has_seen_progress_ =
      has_seen_progress_ || progress.position > 0 || (launch_.rank == 0 && progress.position);
  program_.prints_progress = program_.prints_progress || progress.position > 0;
}

/// Waits up to `seconds` for output, and reads one piece of each. Returns whether there was any.
bool Monitor::read_streams(double seconds) {
  std::vector<pollfd> events;
  events.reserve(streams_.size() + 1);
  for (const Stream& stream : streams_)
    events.push_back({stream.is_open ? stream.socket : -1, POLLIN, 0});
  events.push_back({exited_, POLLIN, 0});
  poll(events.data(), events.size(), static_cast<int>(std::ceil(1000 * std::max(0.0, seconds))));
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    if (events[i].revents == 0) continue;
    message_.resize(1 + OutputCopier::piece_bytes);
    const ssize_t got = recv(events[i].fd, message_.data(), message_.size(), 0);
    streams_[i].is_open = got > 0;
    if (got <= 0) continue;
    if (message_[0] == OutputCopier::follows_a_gap) streams_[i].lines.skip_line();
    streams_[i].lines.add({&message_[1], static_cast<std::size_t>(got - 1)});
  }
  return std::any_of(events.begin(), events.end() - 1, [](pollfd one) { return one.revents != 0; });
}

void Monitor::read_files(double now) {
  if (launch_.rank != 0 || !rules_ || now < next_file_check_) return;
  const auto& input = rules_->input;
  if (input && (input_modified_at_ < 0 || input->reread)) {
    const double modified_at = detail::modified_at(input->path);
    if (std::exchange(input_modified_at_, modified_at) != modified_at) {
      reader_->set_plan(read_plan(*input));
      if (has_seen_progress_) bar_->show(reader_->progress());
    }
  }
  const bool has_more = files_ && files_->read();
  // The file may be on a shared file system, so an older job looks less often.
  next_file_check_ = has_more ? now : now + std::clamp(now / 200, 0.05, 1.0);
}

void Monitor::sample(double now, const MonitorState& state) {
  const RankbarPage page = page_.read();
  if (!state.is_stopped) stopped_at_.reset();
  if (state.is_stopped && !stopped_at_) stopped_at_ = now;
  program_.stopped_for = stopped_at_ ? std::optional(now - *stopped_at_) : std::nullopt;
  detail::Registry& registry = Access::engine(job_)->registry();
  if (page.has_own_job != 0) {
    // The program's own Job raises the alerts, so no timeout here may run out.
    program_ = {.exit = program_.exit};
    if (const auto& pass = Access::pass(mpi_bar_)) registry.set_style(*pass, false, 0);
    mpi_bar_ = {};
  } else if (!rules_ && page.completed > mpi_calls_ && (now > 1 || program_.exit)) {
    // By now a program that uses rankbar itself has usually said so.
    if (mpi_calls_ == 0)
      mpi_bar_ =
          job_.bar(name_, {.work = Work::queue, .unit = std::string(detail::mpi_calls_unit)});
    mpi_bar_.add(page.completed - std::exchange(mpi_calls_, page.completed));
  }
  registry.set_program(program_);
}

void Monitor::note(std::string_view topic, const std::string& text) const {
  if (config_.display != Display::off) Access::engine(job_)->registry().context().warn(topic, text);
}

/// On rank 0, says why there is no progress to show, or no ETA.
void Monitor::explain(double now, bool has_ended) {
  if (page_.read().has_own_job != 0) return;
  has_followed_a_run_ = has_followed_a_run_ || job_.status().earlier_run;
  if (starts_a_launcher(options_)) {
    note("launcher",
         detail::format_text("this shows the job as one rank; with `{} ... rankbar run -- "
                             "PROGRAM` it also sees each rank, and which ones wait in MPI",
                             program_name(options_)));
  }
  if (!reader_) {
    if (now > 2 && !has_ended && !has_followed_a_run_) {
      note("unknown",
           detail::format_text(R"(the progress of "{}" is unknown; give --match with a pattern )"
                               "for a line that it prints",
                               name_));
    }
    return;
  }
  if (const auto& text = reader_->bad_position())
    note("position",
         detail::format_text(
             R"(the pattern's group matched "{}", which is not a number of 0 or more)", *text));
  const Progress& progress = reader_->progress();
  if (progress.moves > 0 && !progress.end && (!has_ended || !options_.match) &&
      (now > 1 || has_ended) && !has_followed_a_run_) {
    note("end",
         detail::format_text(
             R"(the end of "{}" is not known, so it has a count and a rate but no ETA; give {})",
             name_, progress.is_time ? "--source" : "--total"));
  }
  const double longest_wait =
      std::min(options_.match ? 10.0 : 60.0, config_.stall_after.value_or(60));
  if (has_seen_progress_ || reader_->bad_position() || (now < longest_wait && !has_ended)) return;
  // Another rank may be the one that prints.
  has_seen_progress_ = launch_.ranks > 1 && options_.match && !job_.status().bars.empty();
  if (has_seen_progress_) return;
  const std::string what = options_.match
                               ? detail::format_text("has matched '{}'", *options_.match)
                               : detail::format_text("has shown the progress of {}", rules_->name);
  const std::string where =
      options_.follow
          ? detail::format_text(R"( of "{}"{})", *options_.follow,
                                files_->has_found_a_file() ? "" : ", which does not exist,")
          : "";
  note("match", detail::format_text("no line{} {} in {}", where, what, detail::duration_text(now)));
}

void Monitor::close(MonitorState& state) {
  const bool failed = state.exit.code != 0;
  while (read_streams(0)) ++state.heartbeats;
  // Some other process may keep writing to the file.
  for (const detail::Stopwatch reading{}; files_ && reading.seconds() < 5 && files_->read();)
    ++state.heartbeats;
  // A program that was cut off may have left half of a number.
  for (Stream& stream : streams_) failed ? stream.lines.skip_line() : stream.lines.end_line();
  if (files_ && !failed) files_->finish();
  program_.exit = state.exit;
  sample(clock_.seconds(), state);
  if (failed) Access::engine(job_)->registry().fail();
  if (bar_) bar_->end(failed, !options_.match && reader_->is_within_a_step_of_the_end());
  failed ? mpi_bar_.fail() : mpi_bar_.finish();

  const bool has_own_job = page_.read().has_own_job != 0;
  if (failed && !state.exit.after_a_signal && (launch_.rank != 0 || has_own_job))
    note("exit", detail::format_text("rank {} has failed with exit code {}", launch_.rank,
                                     state.exit.code));
  static MonitorState* const closing = &state;
  detail::Engine::end({&Access::engine(job_), 1}, {.interrupted = [] {
                        ++closing->heartbeats;
                        return closing->was_told_to_end.load();
                      }});
  if (launch_.rank == 0 && !failed) explain(clock_.seconds(), true);
  Access::engine(job_)->console().worker().drain(0.3);
  // Rank 0 may be killed before it hears of this, or its outputs may be the program's.
  if (config_.status && launch_.rank == 0 && has_own_job) {
    record_exit(*config_.status, job_.status().exit_code);
  } else if (config_.status && launch_.rank != 0 && failed && !state.exit.after_a_signal) {
    record_exit(*config_.status, state.exit.code);
  }
}

void Monitor::watch(pid_t program, const std::vector<int>& copies, int exited,
                    MonitorState& state) {
  exited_ = exited;
  job_ =
      detail::join_environment({.name = options_.name.value_or("")},
                               {.program = "run",
                                .wrapped = detail::WrappedProgram{
                                    program, [this] { return page_.read(); }, options_.command}});
  for (const int socket : copies)
    streams_.push_back({socket, LineSplitter([this](std::string_view line) { read_line(line); })});
  sample(0, state);
  if (rules_) {
    bar_.emplace(job_, name_,
                 BarOptions{.work = options_.work, .unit = options_.unit.value_or(rules_->unit)});
    read_files(0);
    // With a pattern of the user's, it is not known which ranks will print.
    if (launch_.rank == 0 && (launch_.ranks == 1 || !options_.match || options_.follow))
      bar_->show(reader_->progress());
  }
  for (double next_sample = 0; !state.has_exited; ++state.heartbeats) {
    const double now = clock_.seconds();
    read_files(now);
    if (now >= next_sample) {
      sample(now, state);
      if (launch_.rank == 0) explain(now, false);
      next_sample = now + 0.1;
    }
    read_streams((files_ ? std::min(next_sample, next_file_check_) : next_sample) -
                 clock_.seconds());
  }
  close(state);
}

}  // namespace rankbar::cli
