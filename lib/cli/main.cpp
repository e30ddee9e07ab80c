
#include <CLI/CLI.hpp>

#include "cli/pipe.hpp"
#include "cli/status.hpp"
#include "cli/watch.hpp"
#include "record/limits.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

CLI::App* add_pipe(CLI::App& app, PipeOptions& options) {
  const CLI::Validator short_enough(
      [](const std::string& text) {
        return text.size() <= detail::limits::name_bytes ? "" : "is longer than 255 bytes";
      },
      "");
  // CLI11 alone would read 010 as eight.
  const CLI::Validator count(
      [](std::string& text) {
        text.erase(0, std::min(text.find_first_not_of('0'), text.size() - 1));
        const bool fine = !text.empty() && text.size() <= 18 &&
                          text.find_first_not_of("0123456789") == std::string::npos;
        return fine ? "" : "must be a whole number of 0 or more, of at most 18 digits";
      },
      "");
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
      ->check(CLI::Range(0.0, 1e300).description(""));
  pipe->add_option("--initial", options.bar.initial, "Lines or bytes done before a resume")
      ->transform(count);
  pipe->add_option("--unit", options.bar.unit, "What to call a line or a byte")
      ->check(short_enough);
  const std::map<std::string, Work> kinds{
      {"shard", Work::shard}, {"queue", Work::queue}, {"lockstep", Work::lockstep}};
  pipe->add_option_function<std::string>(
          "--work",
          [&options, kinds](const std::string& kind) { options.bar.work = kinds.at(kind); },
          "How the tasks share the work; shard by default")
      ->check(CLI::IsMember(kinds));
  return pipe;
}

int run(int argc, char** argv) {
  CLI::App app("One progress bar for a whole multi-node job", "rankbar");
  app.set_version_flag("--version", RANKBAR_VERSION);
  app.require_subcommand(1);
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
  CLI::App* asking = app.add_subcommand("status", "Say how a job stands");
  asking->add_flag("--json", status_options.as_json, "As one line of JSON for each job");
  asking->add_flag("--ranks", status_options.ranks,
                   "Also ask each rank for its count, rate and phase");
  for (CLI::App* command : {watching, asking}) {
    command->add_option("job", target,
                        "A job id or a status file; with none, list your recent jobs");
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (piping->parsed()) return pipe(pipe_options);
  if (target.empty() && (watch_options.wait || watch_options.all_steps)) {
    throw std::runtime_error(watch_options.wait ? "watch --wait needs a job"
                                                : "watch --all-steps needs a job");
  }
  if (target.empty() && status_options.ranks)
    throw std::runtime_error("status --ranks needs a job");
  if (watching->parsed() && !target.empty()) return watch(target, watch_options);
  const int code =
      target.empty() ? list_jobs(status_options.as_json) : status(target, status_options);
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write standard output");
  return code;
}

}  // namespace
}  // namespace rankbar::cli

int main(int argc, char** argv) try {
  return rankbar::cli::run(argc, argv);
} catch (const std::exception& error) {
  std::fputs(("rankbar: " + rankbar::detail::printable(error.what()) + "\n").c_str(), stderr);
  return 1;
}
