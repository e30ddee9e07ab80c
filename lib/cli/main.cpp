
#include <CLI/CLI.hpp>
#include <cmath>

#include "cli/build_flags.hpp"
#include "cli/job_list.hpp"
#include "cli/man_page.hpp"
#include "cli/outside_stacks.hpp"
#include "cli/outside_stop.hpp"
#include "cli/pipe.hpp"
#include "cli/programs.hpp"
#include "cli/report/command.hpp"
#include "cli/run/run.hpp"
#include "cli/stacks.hpp"
#include "cli/status.hpp"
#include "cli/stop.hpp"
#include "cli/watch.hpp"
#include "logs/position.hpp"
#include "os/format.hpp"
#include "record/limits.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

CLI::Validator short_name() {
  return {[](const std::string& text) {
            return text.size() <= detail::limits::name_bytes ? "" : "is longer than 255 bytes";
          },
          ""};
}

/// CLI11 alone would read 010 as eight, and refuse 10,000.
CLI::Validator whole_number() {
  return {[](std::string& text) {
            const std::optional<double> number = position_in(text);
            if (!number || *number >= 1e18 || *number != std::floor(*number))
              return "must be a whole number of 0 or more, of at most 18 digits";
            // A double has too few digits for the largest.
            if (text.find_first_not_of("0123456789") != std::string::npos || *number < 1e15)
              text = detail::format_text("{:.0f}", *number);
            text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
            return "";
          },
          ""};
}

CLI::Validator amount(Measure measure) {
  return {[measure](std::string& text) {
            const std::optional<double> number = position_in(text, measure);
            if (!number) return std::string(problem_of_position(text));
            text = detail::format_text("{}", *number);
            return std::string();
          },
          ""};
}

void add_work_option(CLI::App& command, Work& work, const std::string& help) {
  const std::map<std::string, Work> kinds{
      {"shard", Work::shard}, {"queue", Work::queue}, {"lockstep", Work::lockstep}};
  command
      .add_option_function<std::string>(
          "--work", [&work, kinds](const std::string& kind) { work = kinds.at(kind); }, help)
      ->check(CLI::IsMember(kinds));
}

void add_reading_options(CLI::App& command, ReadingOptions& options) {
  CLI::Option* match = command.add_option(
      "--match", options.match,
      "A regular expression for progress lines; its group is the position reached");
  command.add_option("--as", options.as, "Read it as this known program")->excludes(match);
  CLI::Option* total =
      command.add_option("--total", options.total, "The last step; with --work shard, each rank's")
          ->transform(whole_number());
  CLI::Option* source =
      command.add_option("--source", options.source, "The last position, such as a simulated time")
          ->transform(amount(Measure::time))
          ->excludes(total);
  command.add_option("--target", options.target, "The residual at which the work has converged")
      ->transform(amount(Measure::time))
      ->check(CLI::PositiveNumber)
      ->excludes(source);
  command.add_option("--limit", options.limit, "The step at which it ends at the latest")
      ->transform(whole_number())
      ->excludes(total, source);
  command.add_option("--name", options.name, "The bar's name; the program's by default")
      ->check(short_name());
  command.add_option("--unit", options.unit, "What to call a step")->check(short_name());
}

CLI::App* add_run(CLI::App& app, RunOptions& options) {
  CLI::App* run = app.add_subcommand("run", "Run a program, and show its progress: run -- PROGRAM");
  add_reading_options(*run, options);
  run->add_option("--follow", options.follow, "Read the lines from this file, not from the output");
  run->add_flag("--stop-in-time", options.stop_in_time,
                "Have a known program save and end before the time limit");
  add_work_option(*run, options.work, "How the ranks share the work; lockstep by default");
  run->add_flag("--no-preload", options.no_preload,
                "Load no library into the program, so MPI calls are not sampled");
  run->footer("Example: mpirun -n 64 rankbar run --match 'step (\\d+)' --total 5000 -- ./solver");
  return run;
}

CLI::App* add_pipe(CLI::App& app, PipeOptions& options) {
  const CLI::Validator short_enough = short_name();
  const CLI::Validator count = whole_number();
  CLI::App* pipe =
      app.add_subcommand("pipe", "Copy stdin to stdout, and count lines or bytes over all tasks");
  pipe->add_option("--name", options.name, "The bar's name; give each pipe of a job its own")
      ->check(short_enough)
      ->capture_default_str();
  CLI::Option* bytes = pipe->add_flag("--bytes", options.bytes, "Count bytes, not lines");
  pipe->add_flag("-0,--null", options.null, "Count records that end in NUL, not lines")
      ->excludes(bytes);
  pipe->add_option("--total", options.bar.total,
                   "Lines or bytes of this task; with --work queue, of all")
      ->transform(count);
  pipe->add_option("--source", options.bar.source,
                   "Bytes that will pass; a regular file on stdin gives it")
      ->transform(amount(Measure::steps));
  pipe->add_option("--initial", options.bar.initial, "Lines or bytes done before a resume")
      ->transform(count);
  pipe->add_option("--unit", options.bar.unit, "What to call a line or a byte")
      ->check(short_enough);
  add_work_option(*pipe, options.bar.work, "How the tasks share the work; shard by default");
  return pipe;
}

void print(const std::string& text) {
  if (!(std::cout << text).flush()) throw std::runtime_error("cannot write standard output");
}

void add_build_flags(CLI::App& app, BuildFlagOptions& options) {
  CLI::Option* cflags = app.add_flag("--cflags", options.cflags,
                                     "Print the flags that compile a program with rankbar");
  CLI::Option* libs = app.add_flag("--libs", options.libs, "Print the flags that link it");
  app.add_flag("--sampling", options.sampling,
               "With --libs: also measure how the ranks wait in MPI")
      ->needs(libs);
  CLI::Option* source = app.add_flag("--fortran-source", options.fortran_source,
                                     "Print the path of the Fortran module's source");
  app.add_flag("--cmake-dir", options.cmake_dir, "Print the folder for CMake's rankbar_DIR")
      ->excludes(cflags, libs, source);
  app.callback([&app, &options] {
    const bool has_command = !app.get_subcommands().empty();
    if (!options.any() && !has_command) throw CLI::RequiredError::Subcommand(1);
    if (options.any() && has_command)
      throw CLI::ValidationError("The flags for building take no subcommand");
  });
}

int dispatch(int argc, char** argv) {
  CLI::App app("One progress bar for a whole multi-node job", "rankbar");
  app.set_version_flag("--version", RANKBAR_VERSION);
  app.require_subcommand(0, 1);
  const auto generate = [&app](const std::string& form) {
    print(form == "man" ? man_page_of(app, RANKBAR_VERSION) : bash_completion_of(app));
    throw CLI::Success();
  };
  app.add_option_function<std::string>("--generate", generate,
                                       "Print the man page or the completion for bash, and exit")
      ->check(CLI::IsMember({"man", "bash"}));
  BuildFlagOptions flag_options;
  add_build_flags(app, flag_options);
  RunOptions run_options;
  const CLI::App* running = add_run(app, run_options);
  PipeOptions pipe_options;
  const CLI::App* piping = add_pipe(app, pipe_options);

  std::string target;
  StatusOptions status_options;
  WatchOptions watch_options;
  CLI::App* watching =
      app.add_subcommand("watch", "Follow a job until it ends; exits with 0 if it is done");
  watching->add_flag("--wait", watch_options.wait, "Wait for a job that has not started");
  watching->add_flag("--all-steps", watch_options.all_steps,
                     "Stay for as long as the job's SLURM allocation lives");
  watching->add_option("--on-alert", watch_options.on_alert,
                       "A shell command that gets each new alert as JSON on standard input");
  CLI::App* asking = app.add_subcommand("status", "Say how a job stands");
  asking->add_flag("--check", status_options.check,
                   "Exit with 0 if done, 3 running well, 4 stopped, 5 stalled or silent, 6 failed, "
                   "stale or diverged");
  asking->add_flag("--json", status_options.as_json, "As one line of JSON for each job");
  asking->add_flag("--ranks", status_options.ranks,
                   "Also ask each rank for its count, rate and phase");
  for (CLI::App* command : {watching, asking}) {
    command->add_option("job", target,
                        "A job id, a log, a folder or a status file; with none, list your jobs");
  }
  add_reading_options(*watching, watch_options.reading);
  add_reading_options(*asking, status_options.reading);

  CLI::App* stacking =
      app.add_subcommand("stacks", "Group a running job's ranks by their call stacks");
  CLI::Option* job =
      stacking->add_option("job", target, "A job id, or a log that is being written");
  std::optional<pid_t> process;
  stacking->add_option("--pid", process, "One process of this host, in place of a job")
      ->excludes(job);
  bool is_on_node = false;  // for the command itself, when it reaches a job through srun
  stacking->add_flag("--on-node", is_on_node)->group("");
  bool forces_stacks = false;
  stacking->add_flag("--force", forces_stacks,
                     "Stop a running thread for a moment, if there is no other way to its stack");

  CLI::App* stopping = app.add_subcommand("stop", "Have a running job save and end");
  std::string program_on_node;
  stopping->add_option("--on-node", program_on_node)->group("");
  stopping->add_option("job", target, "A job id, or the log of a known program")->required();
  const CLI::App* listing =
      app.add_subcommand("programs", "List the known programs, and where each is defined");

  ReportOptions report_options;
  CLI::App* reporting = app.add_subcommand("report", "Say where a job's time has gone");
  reporting->add_option("job", target, "A job id, a log, a folder, or a history or status file")
      ->required();
  add_reading_options(*reporting, report_options.reading);
  reporting->add_flag("--json", report_options.as_json, "As one line of JSON");
  reporting->add_option("--html", report_options.html,
                        "Also write a page with charts to this file");

  // What follows "--" is the program's, and must reach it untouched.
  const bool is_run = argc > 1 && argv[1] == std::string_view("run");
  char** const end = is_run ? std::find(argv, argv + argc, std::string_view("--")) : argv + argc;
  try {
    app.parse(static_cast<int>(end - argv), argv);
  } catch (const CLI::ParseError& error) {
    const int code = app.exit(error) == 0 ? 0 : 2;
    if (code != 0 && is_run && end == argv + argc)
      std::fputs("rankbar: put -- before the program: rankbar run [OPTIONS] -- PROGRAM\n", stderr);
    return code;
  }
  if (flag_options.any()) {
    print(build_flags(flag_options) + "\n");
    return 0;
  }
  if (running->parsed()) {
    if (end + 1 < argv + argc) run_options.command.assign(end + 1, argv + argc);
    return run(run_options);
  }
  if (piping->parsed()) return pipe(pipe_options);
  for (const char* option : {"--wait", "--all-steps", "--on-alert", "--ranks", "--check", "--match",
                             "--as", "--total", "--source", "--target", "--limit"}) {
    const CLI::App* command = app.get_subcommands().front();
    const CLI::Option* given = command->get_option_no_throw(option);
    if (target.empty() && given != nullptr && given->count() > 0)
      throw std::runtime_error(command->get_name() + " " + option + " needs a job");
  }
  if (watching->parsed()) return target.empty() ? watch_jobs({}) : watch(target, watch_options);
  if (stacking->parsed() && target.empty() && !process) {
    say("stacks needs a job, or --pid");
    return 2;
  }
  int code = 0;
  if (process) {
    code = stacks_of_process(*process, forces_stacks);
  } else if (stacking->parsed()) {
    code = is_on_node ? stacks_on_node(target, forces_stacks) : stacks(target, forces_stacks);
  } else if (stopping->parsed()) {
    code = program_on_node.empty() ? stop(target) : signal_on_node(target, program_on_node);
  } else if (listing->parsed()) {
    code = list_programs();
  } else if (reporting->parsed()) {
    report(target, report_options);
  } else {
    code = target.empty() ? list_jobs({status_options.as_json}) : status(target, status_options);
  }
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write standard output");
  return code;
}

}  // namespace
}  // namespace rankbar::cli

int main(int argc, char** argv) try {
  return rankbar::cli::dispatch(argc, argv);
} catch (const std::exception& error) {
  std::fputs(("rankbar: " + rankbar::detail::printable(error.what()) + "\n").c_str(), stderr);
  return 1;
}
