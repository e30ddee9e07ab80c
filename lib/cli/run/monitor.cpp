#include "cli/run/monitor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "api/access.hpp"
#include "cli/run/between_lines.hpp"
#include "cli/run/record_exit.hpp"
#include "logs/position.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "runtime/engine.hpp"
#include "runtime/join_environment.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

using detail::Access;
using detail::format_text;

Monitor::Monitor(const Subject& subject)
    : options_(subject.options),
      config_(subject.config),
      launch_(subject.launch),
      rules_(subject.known.rules.get()),
      page_(subject.page),
      outputs_(subject.outputs),
      state_(subject.state),
      name_(options_.name.value_or(rules_ ? rules_->name : program_name(options_))),
      progress_(
          options_, subject.known, launch_.rank, outputs_, page_,
          [this](const Progress& progress, const ProgressRules& rules) { show(progress, rules); }) {
}

void Monitor::show(const Progress& progress, const ProgressRules& rules) {
  std::string name = options_.name.value_or(rules.name);
  if (!rules_) {
    // The other ranks do not know that it has been recognised, and go on counting MPI calls.
    Access::engine(job_)->registry().hide(name_);
    if (name == name_) name += " ";
    program_.name = rules.name;
  }
  if (!bar_) bar_.emplace(job_, options_.work);
  // A rank that only says that it is at step 0 would hold back the count of all.
  if (launch_.rank == 0 || progress.position > 0 || has_seen_progress_)
    bar_->show(progress, name, options_.unit.value_or(rules.unit));
  has_seen_progress_ =
      has_seen_progress_ || progress.position > 0 || (launch_.rank == 0 && progress.position);
  program_.prints_progress = program_.prints_progress || progress.position > 0;
  active_at_ = clock_.seconds();
  // What comes just after its end may still be its own output.
  if (looks_since_own_job_ > 1 && own_job_process_ != pid_ && progress.position)
    has_own_job_ = false;
}

/// While a process of the program's uses rankbar itself, its own bars and alerts are the only ones.
/// If it was only a helper, ours come back with the first sign of the work that follows.
void Monitor::check_for_own_job() {
  const RankbarPage page = page_of_rank();
  if (own_job_process_ != page.own_job_process) {
    has_own_job_ = true;
    own_job_process_ = page.own_job_process;
    looks_since_own_job_ = 0;
  }
  if (!has_own_job_) return;
  if (looks_since_own_job_ > 0 || !detail::is_alive(own_job_process_)) ++looks_since_own_job_;
  if (looks_since_own_job_ == 0 || page.mpi_process == own_job_process_)
    mpi_calls_ = page.completed;
  if (page.completed > mpi_calls_) has_own_job_ = false;
}

/// A launcher's ranks are not this rank. Its page says so by a negative process id.
RankbarPage Monitor::page_of_rank() const {
  RankbarPage page = page_.read();
  if (!is_launcher_) return page;
  page.completed = 0;
  page.mpi_process = -1;
  return page;
}

bool Monitor::has_worked(double now) {
  if (!is_launcher_) return activity_.has_worked(pid_, now);
  // One of the ranks is sampled, if any runs on this host. Of the others nothing can be seen.
  const RankbarPage page = page_.read();
  const bool has_communicated =
      std::exchange(completed_in_launch_, page.completed) != page.completed;
  return page.mpi_process == 0 || has_communicated ||
         (activity_.has_worked(page.mpi_process, now) && page.call == 0);
}

void Monitor::sample(double now) {
  const RankbarPage page = page_of_rank();
  if (!state_.program_is_stopped) stopped_at_.reset();
  if (state_.program_is_stopped && !stopped_at_) stopped_at_ = now;
  program_.stopped_for = stopped_at_ ? std::optional(now - *stopped_at_) : std::nullopt;
  if ((rules_ || bar_) && now >= std::max(next_activity_check_, active_at_ + 0.2)) {
    if (has_worked(now)) active_at_ = now;
    next_activity_check_ = now + std::min(config_.stall_after.value_or(60) / 2, 10.0);
  }
  program_.idle_for = now - active_at_;
  detail::Registry& registry = Access::engine(job_)->registry();
  if (has_own_job_) {
    if (const auto& pass = Access::pass(mpi_bar_)) registry.set_style(*pass, false, 0);
    mpi_bar_ = {};
    // The program's own Job raises the alerts, so no timeout here may run out.
    return registry.set_program({.exit = program_.exit});
  }
  // After a second, a program that uses rankbar itself has usually said so.
  if (!rules_ && !bar_ && page.completed > mpi_calls_ && (now > 1 || program_.exit)) {
    if (!Access::pass(mpi_bar_))
      mpi_bar_ =
          job_.bar(name_, {.work = Work::queue, .unit = std::string(detail::mpi_calls_unit)});
    mpi_bar_.add(page.completed - std::exchange(mpi_calls_, page.completed));
  }
  if (const auto problem =
          stopper_.update(progress_, registry.stop_flags(), pid_, launch_.rank, now))
    note("own stop", *problem);
  registry.set_program(program_);
}

void Monitor::note(std::string_view topic, const std::string& text) const {
  if (config_.display != Display::off) Access::engine(job_)->registry().context().warn(topic, text);
}

/// On rank 0, says what it cannot see.
void Monitor::explain(double now, bool has_ended) {
  if (has_own_job_) return;
  has_followed_a_run_ = has_followed_a_run_ || job_.status().earlier_run;
  if (is_launcher_) {
    note("launcher", format_text("this shows the job as one rank; with `{} ... rankbar run -- "
                                 "PROGRAM` it also sees each rank, and which ones wait in MPI",
                                 program_name(options_)));
  }
  if (now >= next_container_check_ && !options_.no_preload && page_.read().mpi_process == 0) {
    next_container_check_ = 1.5 * now;
    if (is_out_of_reach(pid_)) {
      note("container",
           "the program runs in a container that rankbar cannot reach into, so MPI calls are not "
           "sampled and progress may come in bursts; put `rankbar run` inside the container");
    }
  }
  const ProgressReader* run = progress_.run();
  if (options_.stop_in_time && (run != nullptr ? !run->rules().stop : now > 60)) {
    note("own stop",
         format_text(R"(no way is known to make "{}" save and end, so --stop-in-time does nothing)",
                     name_));
  }
  if (rules_ || bar_) return explain_progress(now, has_ended);
  if (now > 2 && !has_ended && !has_followed_a_run_ && run == nullptr) {
    note("unknown", format_text(R"(the progress of "{}" is unknown; give --match with a pattern )"
                                "for a line that it prints",
                                name_));
  }
}

/// Says why there is no progress to show, or no ETA.
void Monitor::explain_progress(double now, bool has_ended) {
  if (progress_.has_left_a_shared_file()) {
    return note("shared", format_text(R"(another program writes to the same file as "{}", so its )"
                                      "progress is no longer read; give each a file of its own",
                                      name_));
  }
  const ProgressReader* run = progress_.run();
  const std::string_view bad_position = run != nullptr ? run->state().bad_position.view() : "";
  if (!bad_position.empty())
    note("position", format_text(R"(the pattern's group matched "{}", which {})", bad_position,
                                 problem_of_position(bad_position)));
  const Progress& progress = progress_.shown();
  if (progress.moves > 0 && !progress.end && !progress.convergence.ends_the_work() &&
      progress.stages < 2 && (!has_ended || !options_.match) && (now > 1 || has_ended) &&
      !has_followed_a_run_) {
    note("end",
         format_text(
             R"(the end of "{}" is not known, so it has a count and a rate but no ETA; give {})",
             name_, progress.is_time ? "--source" : "--total"));
  }
  const double longest_wait =
      std::min(options_.match ? 10.0 : 60.0, config_.stall_after.value_or(60));
  if (has_seen_progress_ || progress.lines > 0 || !bad_position.empty() ||
      (now < longest_wait && !has_ended))
    return;
  // Another rank may be the one that prints.
  has_seen_progress_ = launch_.ranks > 1 && options_.match && !job_.status().bars.empty();
  if (has_seen_progress_) return;
  const std::string what = options_.match ? format_text("has matched '{}'", *options_.match)
                                          : format_text("has shown the progress of {}", name_);
  const std::string where =
      options_.follow
          ? format_text(R"( of "{}"{})", *options_.follow,
                        progress_.has_found_followed_file() ? "" : ", which does not exist,")
          : "";
  note("match", format_text("no line{} {} in {}", where, what, detail::duration_text(now)));
}

/// The code with which a program says that it has saved and ended, as it was asked to, counts as 0.
int Monitor::exit_code() const {
  const ProgressReader* run = progress_.run();
  const StopRules rules = run != nullptr ? run->rules().stop.value_or(StopRules{}) : StopRules{};
  const bool has_obeyed =
      stopper_.has_asked() && std::ranges::count(rules.exit_codes, state_.exit.code) > 0;
  return has_obeyed ? 0 : state_.exit.code;
}

/// A program that saves and ends early has exit code 0 too. It has stopped if it says so, or if it
/// was asked to while it was far from its end.
State Monitor::outcome() const {
  if (exit_code() != 0) return State::failed;
  const Progress& progress = progress_.shown();
  const bool has_reached_its_end =
      progress.converged.has_value() || (progress.end && !progress.is_far_from_the_end());
  const bool was_cut_short = stopper_.has_asked()
                                 ? !has_reached_its_end
                                 : state_.was_signalled && progress.is_far_from_the_end();
  return progress.ending == Ending::stopped || was_cut_short ? State::stopped : State::done;
}

void Monitor::close() {
  stopper_.undo();
  detail::ProgramExit exit = state_.exit;
  exit.code = exit_code();
  const bool failed = exit.code != 0;
  detail::line_writer()->stop_waiting();
  check_for_own_job();
  progress_.finish(failed);
  program_.exit = exit;
  sample(clock_.seconds());
  stopper_.undo();
  if (failed) Access::engine(job_)->registry().fail();
  if (bar_)
    bar_->end(outcome(), !options_.match && progress_.shown().is_within_a_step_of_the_end());
  failed ? mpi_bar_.fail() : mpi_bar_.finish();

  if (failed && !exit.after_a_signal && (launch_.rank != 0 || has_own_job_))
    note("exit", format_text("rank {} has failed with exit code {}", launch_.rank, exit.code));
  static const ParentState* const closing = &state_;
  detail::Engine::end({&Access::engine(job_), 1},
                      {.interrupted = [] { return closing->was_told_to_end.load(); }});
  if (launch_.rank == 0 && !failed) explain(clock_.seconds(), true);
  Access::engine(job_)->console().worker().drain(0.3);
  // Rank 0 may be killed before it hears of this, or its outputs may be the program's.
  if (config_.status && launch_.rank == 0 && has_own_job_) {
    record_exit(*config_.status, job_.status().exit_code);
  } else if (launch_.rank != 0 && failed && !exit.after_a_signal) {
    wait_until_exit_is_published(Access::engine(job_)->run_folder());
    if (config_.status) record_exit(*config_.status, exit.code);
  }
}

void Monitor::join() {
  detail::line_writer() = std::make_shared<BetweenLines>(outputs_.relay_of_standard_error());
  // A launcher starts each rank in a group of its own.
  const pid_t script = getpgid(launch_.launcher != nullptr ? detail::parent_of(getppid()) : 0);
  const auto has_own_job = [this] {
    return page_.read().own_job_process != own_job_process_ || has_own_job_;
  };
  // A program that has its own Job raises the alerts itself.
  const auto sample_waits = [this, has_own_job] {
    return has_own_job() ? std::nullopt : detail::waits_in(page_of_rank());
  };
  const detail::WatchedProcess program{
      .sample_waits = sample_waits,
      .stacks = {pid_, [this] { return page_of_rank(); }, install_prefix()},
      .pid = pid_,
      .reports_itself = has_own_job,
      .command = options_.command,
      .job = launch_.job,
      .program = name_,
      .script = format_text("{}-{}", detail::host_name(), script)};
  job_ = Access::job(detail::start_from_environment({.name = options_.name.value_or("")},
                                                    {.program = "run", .watched = program}));
  // Whoever reads from the program, or writes to it, must not wait for this process.
  const detail::File nothing = detail::File::open("/dev/null", O_RDWR);
  for (const int descriptor : inherited_) {
    if (descriptor != STDERR_FILENO) dup2(nothing.descriptor(), descriptor);
  }
}

int Monitor::watch(pid_t program, int wakeup) noexcept try {
  pid_ = program;
  join();
  sample(0);
  progress_.read(pid_, 0);
  // With a pattern of the user's, it is not known which ranks will print.
  if (rules_ && launch_.rank == 0 && (launch_.ranks == 1 || !options_.match || options_.follow))
    show(progress_.shown(), *rules_);

  for (double next_sample = 0; !state_.has_exited;) {
    const double now = clock_.seconds();
    check_for_own_job();
    const bool has_more = progress_.read(pid_, now);
    if (now >= next_sample) {
      sample(now);
      if (launch_.rank == 0) explain(now, false);
      next_sample = now + 0.09;
    }
    // A young bar's rate rests on the times of a few steps.
    const int milliseconds = has_more ? 0 : ((rules_ || launch_.rank == 0) && now < 10 ? 20 : 100);
    pollfd woken{wakeup, POLLIN, 0};
    if (eventfd_t ignored = 0; poll(&woken, 1, milliseconds) > 0) eventfd_read(wakeup, &ignored);
  }
  close();
  return 0;
} catch (const std::exception& error) {
  say(format_text("{}; the program goes on without progress", error.what()));
  return 0;
}

}  // namespace rankbar::cli
