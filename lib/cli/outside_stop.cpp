#include "cli/outside_stop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "cli/on_nodes.hpp"
#include "cli/run/run.hpp"
#include "logs/known_programs.hpp"
#include "os/format.hpp"
#include "os/process.hpp"
#include "os/processes.hpp"
#include "outside/host_processes.hpp"
#include "outside/own_stop.hpp"
#include "settings/config.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace {

using namespace detail;

void ask_by_signal(const Target& job, const ProgressRules& rules, int signal) {
  const pid_t writer = job.outside() ? job.outside()->open.writer : 0;
  if (writer != 0 && signal_ranks(process_tree(writer), signal)) return;
  if (job.in_slurm().empty())
    throw std::runtime_error(
        "no process of yours on this host writes to that log; give the job's id");
  const QueuedJob& queued = job.in_slurm()[0];
  if (std::ranges::count(answers_of_nodes(queued, {"stop", "--on-node", rules.name, queued.number}),
                         "signalled") == 0)
    throw std::runtime_error(format_text(
        "no process in the job has the name of {}'s command, so none was signalled", rules.name));
}

bool is_working(const std::optional<Status>& status) {
  return status && status->state == State::running &&
         std::ranges::count(status->bars, State::running, &BarStatus::state) > 0;
}

/// Returns false if a signal has ended the wait.
bool wait_for_the_end(Target& job, const StopFile& file, const sigset_t& signals) {
  const timespec nap{0, 200'000'000};
  while (!file.is_gone() && is_working(job.read(300))) {
    if (sigtimedwait(&signals, nullptr, &nap) > 0) return false;
  }
  return true;
}

}  // namespace

int signal_on_node(const std::string& job, const std::string& program) {
  const std::shared_ptr<Programs> programs =
      known_programs(configure({}, variable).programs, install_prefix());
  const ProgramFile& file = *programs->files[programs->index_of(program)];
  std::vector<pid_t> processes = processes_of_job(job);
  std::erase_if(processes,
                [&](pid_t process) { return !file.find_in(invocation_of(process).arguments); });
  print_answer(
      signal_ranks(processes, file.rules()->stop.value_or(StopRules{}).signal) ? "signalled" : "");
  return 0;
}

int stop_from_outside(Target& job) {
  const OutsideView view = job.outside().value_or(OutsideView{});
  if (view.status.state != State::running)
    throw std::runtime_error("the job is not running, so nothing was asked to stop");
  const ProgressReader* run = view.open.log != nullptr ? view.open.log->reader().run() : nullptr;
  if (!is_working(view.status) || run == nullptr)
    throw std::runtime_error("no log shows a known program at work, so nothing was asked to stop");
  const ProgressRules rules = run->rules();
  if (!rules.stop)
    throw std::runtime_error(
        format_text(R"(no way is known to make "{}" save and end)", rules.name));
  if (rules.stop->signal != 0) {
    ask_by_signal(job, rules, rules.stop->signal);
    fmt::print("{}: {} has been asked to save and end\n", printable(job.name()),
               printable(rules.name));
    return 0;
  }

  // Whatever ends this command, the file must go.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const StopFile file(*run, view.open.log->invocation());
  say(format_text(
      R"({} is asked to save and end by "{}"; waiting for that, to take the request away again)",
      rules.name, file.path().native()));
  if (!wait_for_the_end(job, file, signals))
    throw std::runtime_error("the request is withdrawn, though the program may have seen it");
  fmt::print("{}: {} has taken the request, and nothing is left that would stop its next run\n",
             printable(job.name()), printable(rules.name));
  return 0;
}

}  // namespace rankbar::cli
