#include "cli/run/parent.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "cli/run/monitor.hpp"
#include "cli/run/outputs.hpp"
#include "cli/run/program_process.hpp"
#include "cli/run/signal_forwarder.hpp"
#include "cli/run/signal_listener.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "status/validity.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

void add_preload(std::vector<Variable>& variables, int rank) {
  const fs::path library = install_prefix() / "lib/rankbar/librankbar_sampling.so";
  // The loader splits LD_PRELOAD at spaces and colons.
  if (access(library.c_str(), R_OK) != 0 ||
      library.native().find_first_of(" :") != std::string::npos) {
    if (rank == 0)
      say(format_text(R"("{}" cannot be preloaded, so MPI calls are not sampled)",
                      library.native()));
    return;
  }
  // It comes last, since a library that the user preloads may insist on being first.
  const auto others = variable("LD_PRELOAD");
  variables.emplace_back("LD_PRELOAD", (others ? *others + ":" : "") + library.native());
  const auto given = variable("ASAN_OPTIONS");
  variables.emplace_back("ASAN_OPTIONS", "verify_asan_link_order=0" + (given ? ":" + *given : ""));
}

/// The parent must not wait for a reader, since it passes no signal on meanwhile.
void say_unless_blocked(const std::string& text) {
  if (pollfd room{STDERR_FILENO, POLLOUT, 0}; poll(&room, 1, 200) > 0) say(text);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// One rank's parent process. It has one thread, which only passes signals on and waits. Whatever
/// could crash or hang runs in the monitor.
class Parent {
 public:
  /// Throws std::system_error, before the program has started.
  Parent(const RunOptions& options, const Config& config, const Launch& launch,
         const Recognition& known)
      : rank_(launch.rank) {
    if (!options.follow && (options.match || launch.rank == 0)) {
      outputs_.arrange(
          {launch.launcher != nullptr, launch.rank, launch.ranks,
           options.match && (options.work != Work::lockstep || known.rules->counts_lines())});
    }
    Monitor monitor({options, config, launch, known, page_, outputs_, state_});
    program_.prepare(options.command, variables_for(options, launch), outputs_.replacements());
    for (Relay& relay : outputs_.relays()) relay.start(wake_monitor_.descriptor());
    signals_.start(program_.pid(), state_);
    monitor_.start("run-monitor", [&] {
      for (const int descriptor : descriptors_of_helpers()) close(descriptor);
      return monitor.watch(program_.pid(), wake_monitor_.descriptor());
    });
    program_.release();
  }

  [[noreturn]] void wait_for_program() noexcept {
    close_descriptors_of_the_job();
    while (!program_.wait_status()) step(program_.stop_signal() != 0 ? 0.05 : 3600);
    for (const int signal : signals_.finish()) note(signal);
    const Stopwatch since_exit;
    const double exited_at = unix_time();
    const int status = with_lost_output(program_.wait_status().value_or(0));
    const int code = exit_code_of(status);
    state_.exit = {code, exited_at, state_.was_told_to_end};
    state_.has_exited = true;
    eventfd_write(wake_monitor_.descriptor(), 1);
    wait_for_monitor(code != 0);
    // Open MPI kills all ranks as soon as one has obeyed its SIGTERM. Rank 0 has a Status to write.
    while (rank_ != 0 && code != 0 && state_.was_told_to_end && since_exit.seconds() < 0.4)
      step(0.05);
    exit_with(status);
  }

 private:
  std::vector<Variable> variables_for(const RunOptions& options, const Launch& launch) const {
    std::vector<Variable> variables{{RANKBAR_PAGE_VARIABLE, page_.address()},
                                    {wrapper_job_variable, launch.job}};
    // A launcher gives its ranks pipes of its own.
    const bool reads_ranks = starts_a_launcher(options) && outputs_.are_read();
    if (reads_ranks || outputs_.buffered_output())
      variables.emplace_back(RANKBAR_OUTPUT_VARIABLE,
                             reads_ranks ? RANKBAR_ANY_PIPE : *outputs_.buffered_output());
    if (!options.no_preload) add_preload(variables, rank_);
    return variables;
  }

  std::vector<int> descriptors_of_helpers() const {
    std::vector<int> all = signals_.descriptors();
    for (const Relay& relay : outputs_.relays())
      std::ranges::copy(relay.descriptors(), std::back_inserter(all));
    return all;
  }

  void close_descriptors_of_the_job() const {
    std::vector<int> kept = descriptors_of_helpers();
    // MPICH's launcher takes the end of its socket as the signal to kill this process.
    const auto to_launcher = static_cast<int>(number_in(variable, "PMI_FD").value_or(-1));
    kept.insert(kept.end(),
                {STDERR_FILENO, to_launcher, wake_monitor_.descriptor(), page_.descriptor()});
    close_all_but(kept);
  }

  void step(double seconds, int also = -1) noexcept {
    const std::vector<int> signals = signals_.step(seconds, also);
    program_.update();
    state_.program_is_stopped = program_.stop_signal() != 0;
    for (const int signal : signals) note(signal);
    if (monitor_.pid() > 0 && !monitor_.is_alive()) note_end_of_monitor();
    // A sender that continues all processes may not have reached the program yet.
    const bool has_settled = !since_continue_ || since_continue_->seconds() > 0.3;
    if (signals_.is_idle() && has_settled) stop_with_program();
  }

  void note(int signal) {
    if ((signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT) &&
        !is_ignored(signal)) {
      state_.was_told_to_end = state_.was_signalled = true;
      told_to_end_by_ = signal;
    }
    if (signal == SIGUSR1 || signal == SIGUSR2 || signal == SIGXCPU) state_.was_signalled = true;
    if (is_stop_signal(signal)) was_told_to_stop_ = true;
    if (signal == SIGCONT) {
      ++state_.continues;
      was_told_to_stop_ = false;
      since_continue_.emplace();
      monitor_.signal(SIGCONT);
    }
    for (const Relay& relay : outputs_.relays()) {
      if (signal == SIGCONT) relay.resume();
      if (signal == SIGWINCH) relay.copy_window_size();
    }
  }

  /// A shell waits for this process to stop, as it would for the program.
  void stop_with_program() {
    if (program_.stop_signal() == 0 || !signals_.has_listener()) return;
    // A job that is suspended as a whole is not silent, and must not be reported or ended as such.
    if (std::exchange(was_told_to_stop_, false)) monitor_.signal(SIGSTOP);
    state_.stop_with_program = ++stops_;
    act_on_signal(program_.stop_signal());
    state_.stop_with_program = 0;
    since_continue_.emplace();
    monitor_.signal(SIGCONT);
  }

  void note_end_of_monitor() {
    const int code = exit_code_of(monitor_.wait_status());
    if (code == abort_exit_code) {
      if (!program_.wait_status()) kill_process_tree(program_.pid());
      _exit(code);
    }
    if (code != 0 && !program_.wait_status() && rank_ == 0)
      say_unless_blocked(format_text(
          "the monitor has ended with code {}; the program goes on without progress", code));
  }

  /// Waits for the relays, whose readers may be slow. The program's success does not stand if some
  /// of its output was lost and it got no error.
  int with_lost_output(int status) noexcept {
    if (status == 0) told_to_end_by_ = 0;  // the program has dealt with that one
    const Stopwatch waited;
    for (Relay& relay : outputs_.relays()) {
      pollfd finished{relay.finish(), POLLIN, 0};
      while (poll(&finished, 1, 0) == 0) {
        // Without the relay, the program would have got the signal in its last write.
        if (told_to_end_by_ != 0 && waited.seconds() > 1)
          return status != 0 ? status : told_to_end_by_;
        step(0.1, finished.fd);
      }
      const int loss = relay.state().has_finished ? relay.state().loss.load() : ECANCELED;
      if (loss == ECANCELED) {
        say_unless_blocked(
            "the output's relay was killed, so some of the program's output may be lost");
      } else if (loss != 0 && loss != EPIPE) {
        say_unless_blocked("some of the program's output was lost: " +
                           std::generic_category().message(loss));
      }
      if (loss != 0 && status == 0) status = loss == EPIPE ? SIGPIPE : W_EXITCODE(1, 0);
    }
    return status;
  }

  /// Rank 0's monitor may wait long for the other ranks, and wakes often meanwhile. One that does
  /// not run at all is stuck on a file server.
  void wait_for_monitor(bool failed) noexcept {
    constexpr double nap = 0.05;
    const double timeout = failed ? 0.5 : 1.8;
    monitor_.signal(SIGCONT);
    std::string seen;
    for (double idle = 0; monitor_.pid() > 0 && idle < timeout;) {
      const Stopwatch slept;
      step(nap);
      const std::string now = signs_of_running(monitor_.pid());
      const bool has_run = std::exchange(seen, now) != now || now.starts_with('R');
      idle = has_run ? 0 : idle + std::min(slept.seconds(), 2 * nap);
    }
  }

  const int rank_;
  ProgramProcess program_;
  SharedPage page_;
  ParentState& state_ = make_shared_with_children<ParentState>();
  const File wake_monitor_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  Outputs outputs_;
  SignalForwarder signals_;
  HelperProcess monitor_;
  int told_to_end_by_ = 0;         // the latest such signal
  bool was_told_to_stop_ = false;  // by job control
  int stops_ = 0;
  std::optional<Stopwatch> since_continue_;
};

}  // namespace

void run_as_parent(const RunOptions& options, const Config& config, const Launch& launch,
                   const Recognition& known) {
  Parent(options, config, launch, known).wait_for_program();
}

}  // namespace rankbar::cli
