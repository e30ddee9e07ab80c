#include "runtime/join_environment.hpp"

#include "launch/launcher.hpp"
#include "link/gathering_exchange.hpp"
#include "link/sending_exchange.hpp"
#include "os/format.hpp"
#include "os/mappings.hpp"
#include "os/process_stat.hpp"
#include "os/processes.hpp"
#include "os/thread_state.hpp"
#include "runs/folder_meeting.hpp"
#include "runs/publishing.hpp"
#include "runtime/engine.hpp"

namespace rankbar::detail {
namespace {

/// Whether another rank of this host may yet join: it is busy starting, or has imported rankbar.
bool has_starting_sibling() {
  return std::ranges::any_of(children_of(getppid()), [](pid_t sibling) {
    if (sibling == getpid()) return false;
    try {
      const auto is_ours = [](const Mapping& one) {
        return one.file.find("rankbar/_core") != std::string::npos;
      };
      const char state = stat_of_process(sibling).value_or(ProcessStat{}).state;
      return state == 'R' || state == 'D' || std::ranges::any_of(mappings_of(sibling), is_ours);
    } catch (const std::system_error&) {
      return false;
    }
  });
}

void warn_of_setup(const Setup& setup, const Hints& hints) {
  for (const auto& [name, given] : setup.config.given) {
    if (!given.complaint.empty()) setup.console->warn(name, given.complaint);
  }
  const Launch& launch = setup.launch;
  if (!launch.complaint.empty()) setup.console->warn("launch", launch.complaint);
  if (launch.ranks > 1 && !setup.folder && !hints.passes_invitation) {
    setup.console->warn("directory",
                        "HOME is not set, so only rank 0 is shown; set RANKBAR_DIR to a folder "
                        "that all hosts share");
  }
}

/// Sets the run's folder, if there is a directory. Null unless the ranks meet there.
std::unique_ptr<MeetingPlace> choose_folder(Setup& setup, const Hints& hints) {
  const Launch& launch = setup.launch;
  const auto job = job_folder_of(setup.config, launch);
  if (!job) return nullptr;
  if (launch.ranks == 1) {
    setup.folder = std::make_shared<RunFolder>(*job / run_name_for(launch, fresh_run_name()));
    return nullptr;
  }
  const std::string name = format_text("{}.{}.{}", file_name_for(launch.step), launch.ranks,
                                       file_name_for(setup.config.name));
  // Every rank may have the same trouble, and the log needs only a few to say so.
  const bool warns = launch.rank < 2 && !hints.only_to_close && !hints.passes_invitation;
  auto meeting = std::make_unique<FolderMeeting>(
      RunSeries(*job / run_name_for(launch, name), launch.step_is_unique),
      FolderMeeting::Options{launch.rank, launch.ranks, setup.link.client,
                             warns ? setup.warn() : nullptr, !hints.only_to_close});
  setup.folder = meeting->folder();
  return meeting;
}

Waiting waiting_of_rank_0(const Setup& setup, const Hints& hints) {
  Waiting waiting;
  if (!hints.timeout || setup.launch.ranks == 1) return waiting;
  waiting.timeout = setup.config.stall_after.value_or(*hints.timeout);
  // Ranks of a group have begun together, so those that use rankbar have been heard by now.
  // Those on other hosts cannot be seen, so they get the time that a start may take.
  waiting.may_be_starting = [has_group = hints.group.has_value(),
                             has_other_hosts = spans_hosts(variable, setup.launch.ranks),
                             since_join = Stopwatch()] {
    return !has_group && ((has_other_hosts && since_join.seconds() < 10) || has_starting_sibling());
  };
  if (hints.only_to_close) waiting.for_unheard = Waiting::ForUnheard::if_any_has_a_bar;
  // A rank's helper has its variables, but may have no peers, and the rank is waiting for it.
  if (!hints.group && has_ancestor_with_thread(main_thread_name))
    waiting.for_unheard = Waiting::ForUnheard::not_at_all;
  return waiting;
}

Launch launch_of(const Hints& hints) {
  Launch launch = read_launch(variable, hints.group);
  if (hints.watched) launch.job = hints.watched->job.value_or(launch.job);
  if (launch.ranks > limits::ranks) {
    launch.complaint =
        format_text("the job has over {} ranks, so each runs on its own", limits::ranks);
    launch.rank = 0;
    launch.ranks = 1;
  }
  if (!hints.program.empty()) launch.step += "-" + hints.program;
  return launch;
}

}  // namespace

std::shared_ptr<Engine> start_from_environment(const Settings& settings, const Hints& hints) {
  const ThreadStateGuard guard;
  Setup setup;
  setup.config = configure(settings, variable);
  if (setup.config.disable) return nullptr;
  setup.console = std::make_shared<Console>(setup.config.name);
  setup.launch = launch_of(hints);
  const Launch& launch = setup.launch;
  if (launch.is_lone_peer) return nullptr;
  setup.expects_directory =
      (launch.ranks > 1 && !hints.passes_invitation) || expects_directory(setup.config, launch);
  setup.takes_requests = !hints.only_to_close;
  setup.quiet_without_bars = hints.only_to_close || hints.is_unasked;
  setup.watched = hints.watched;
  setup.has_thread = can_start_thread();
  if (!setup.has_thread) setup.console->warn_of_no_thread(launch.rank);
  setup.at_exit = hints.waits_at_exit ? AtExit::close_and_wait : AtExit::close;
  setup.clock = std::make_shared<Clock>();
  if (launch.ranks > 1) setup.open_link(is_on_one_host(variable, launch.ranks));
  std::unique_ptr<MeetingPlace> meeting = choose_folder(setup, hints);
  if (launch.rank == 0 && !hints.only_to_close) warn_of_setup(setup, hints);

  const double interval = setup.config.interval();
  setup.make_exchange = [&](LocalState& local) -> std::unique_ptr<Exchange> {
    if (launch.rank != 0) {
      return std::make_unique<SendingExchange>(setup.link.client, std::move(meeting), local,
                                               launch.rank, launch.ranks, interval);
    }
    return std::make_unique<GatheringExchange>(setup.link.server, std::move(meeting), local,
                                               launch.ranks, interval,
                                               waiting_of_rank_0(setup, hints));
  };
  return Engine::start(setup);
}

}  // namespace rankbar::detail
