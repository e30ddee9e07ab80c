#include "cli/run/parent.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>

#include "cli/run/fault_guard.hpp"
#include "cli/run/monitor.hpp"
#include "cli/run/output_copier.hpp"
#include "cli/run/program_process.hpp"
#include "system/format.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

/// Which of standard output and error go through which copier. One serves both if they lead to the
/// same file, which keeps their order.
struct Outputs {
  void add_copiers() {
    std::optional<struct stat> last;
    for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
      struct stat state {};
      if (fstat(number, &state) != 0) continue;
      if (!last || last->st_dev != state.st_dev || last->st_ino != state.st_ino)
        copiers.emplace_back(number);
      descriptors.emplace_back(copiers.back().programs_end(), number);
      last = state;
    }
  }

  std::deque<OutputCopier> copiers;
  std::vector<std::pair<int, int>> descriptors;
};

std::vector<Variable> variables_for(const RunOptions& options, const SharedPage& page,
                                    const Outputs& outputs, int rank) {
  std::vector<Variable> variables{{RANKBAR_PAGE_VARIABLE, page.address()}};
  const auto in_front_of = [](const char* name, const std::string& value) {
    return Variable{name, value + (variable(name) ? ":" + *variable(name) : "")};
  };
  const auto pipe = outputs.copiers.empty() ? std::nullopt : outputs.copiers.front().pipe_inode();
  if (pipe || (starts_a_launcher(options) && !outputs.copiers.empty())) {
    // A launcher gives its ranks pipes of its own.
    variables.emplace_back(RANKBAR_LINES_VARIABLE,
                           std::to_string(starts_a_launcher(options) ? 0 : *pipe));
    variables.emplace_back("PYTHONUNBUFFERED", "1");
  }
  if (options.no_preload) return variables;
  const fs::path library = install_prefix() / "lib/rankbar/librankbar_sampling.so";
  // The loader splits LD_PRELOAD at spaces and colons.
  if (access(library.c_str(), R_OK) != 0 ||
      library.native().find_first_of(" :") != std::string::npos) {
    if (rank == 0)
      say(format_text(R"("{}" cannot be preloaded, so MPI calls are not sampled)",
                      library.native()));
    return variables;
  }
  // It comes last, since a library that the user preloads may insist on being first.
  variables.emplace_back(
      "LD_PRELOAD",
      (variable("LD_PRELOAD") ? *variable("LD_PRELOAD") + ":" : "") + library.native());
  variables.push_back(in_front_of("ASAN_OPTIONS", "verify_asan_link_order=0"));
  return variables;
}

/// One rank's parent process. Its main thread only passes signals on, and waits.
class Parent {
 public:
  /// Throws std::system_error, before the program has started.
  Parent(const RunOptions& options, const Config& config, const Launch& launch,
         const std::optional<ProgressRules>& rules)
      : rank_(launch.rank), monitor_(options, config, launch, rules, page_) {
    if (starts_a_launcher(options)) page_.record_no_mpi_calls();
    if (rules && !options.follow && (options.match || launch.rank == 0)) outputs_.add_copiers();
    program_.start(options.command, variables_for(options, page_, outputs_, launch.rank),
                   outputs_.descriptors);
  }

  [[noreturn]] void wait_for_program() noexcept {
    for (OutputCopier& copier : outputs_.copiers) copier.close_programs_end();
    start_monitor();
    for (double wait = 0.01; !program_.exit_code(); wait = std::min(2 * wait, 1.0))
      handle_signal(wait);
    const int code = program_.exit_code().value_or(0);
    state_.exit = {code, unix_time(), program_.was_told_to_end()};
    const Stopwatch since_exit;
    wait_for_output();
    state_.has_exited = true;
    exited_.in = {};
    // Rank 0 may now wait for the other ranks, and whoever reads from it must not. After a failure,
    // MPICH's launcher would take a closed descriptor as the signal to kill this process.
    for (const int descriptor : inherited_) {
      if (code == 0 && descriptor != STDERR_FILENO) close(descriptor);
    }
    wait_for_monitor(code != 0);
    // Open MPI kills all ranks as soon as one has obeyed its SIGTERM. Rank 0 has a Status to write.
    while (rank_ != 0 && code != 0 && state_.exit.after_a_signal && since_exit.seconds() < 0.4)
      handle_signal(0.05);
    program_.exit_alike();
  }

 private:
  void start_monitor() noexcept try {
    std::vector<int> copies;
    copies.reserve(outputs_.copiers.size());
    for (const OutputCopier& copier : outputs_.copiers) copies.push_back(copier.copies());
    thread_.start(wrapper_thread_name, [this, copies, pid = program_.pid()] {
      contain_faults(pid);
      try {
        monitor_.watch(pid, copies, exited_.out.descriptor(), state_);
      } catch (const std::exception& error) {
        say(format_text("{}; the program goes on without progress", error.what()));
      }
    });
  } catch (const std::exception& error) {
    say(format_text("{}; the program goes on without progress", error.what()));
  }

  void handle_signal(double seconds) noexcept {
    if (program_.handle_signal(seconds) == SIGWINCH) {
      for (const OutputCopier& copier : outputs_.copiers) copier.copy_window_size();
    }
    state_.is_stopped = program_.is_stopped();
    state_.was_told_to_end = program_.was_told_to_end();
  }

  /// The output's reader may be slow. Only a rank that has been told to end does not wait for it.
  void wait_for_output() noexcept {
    for (OutputCopier& copier : outputs_.copiers) copier.finish();
    const Stopwatch waited;
    for (OutputCopier& copier : outputs_.copiers) {
      while (!copier.is_finished() && !(program_.was_told_to_end() && waited.seconds() > 1))
        handle_signal(std::clamp(waited.seconds() / 4, 0.0002, 0.05));
      // A fork takes malloc's locks, which a thread that has faulted may hold.
      if (copier.is_finished() && !has_faulted()) copier.leave_a_copier_if_needed();
    }
  }

  /// A monitor that shows no sign of life may be stuck on a file server.
  void wait_for_monitor(bool failed) noexcept {
    const double timeout = failed ? 0.5 : 10;
    std::uint64_t heartbeats = 0;
    for (Stopwatch quiet;
         !has_faulted() && quiet.seconds() < timeout && !thread_.join_within(0.02);) {
      handle_signal(0);
      if (std::exchange(heartbeats, state_.heartbeats) != heartbeats) quiet = {};
    }
  }

  const int rank_;
  const std::vector<int> inherited_ = open_descriptors();
  ProgramProcess program_;
  SharedPage page_;
  Outputs outputs_;
  Pipe exited_;
  MonitorState state_;
  Monitor monitor_;
  Thread thread_;
};

}  // namespace

void run_as_parent(const RunOptions& options, const Config& config, const Launch& launch,
                   const std::optional<ProgressRules>& rules) {
  Parent(options, config, launch, rules).wait_for_program();
}

}  // namespace rankbar::cli
