#include "cli/pipe.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "api/access.hpp"
#include "cli/copy.hpp"
#include "launch/launch.hpp"
#include "runtime/join_environment.hpp"

namespace rankbar::cli {
namespace {

struct CutShort {};

/// As cat does, since it would go on until the disk is full.
void refuse_to_copy_onto_input() {
  struct stat in {};
  struct stat out {};
  if (fstat(STDIN_FILENO, &in) == 0 && fstat(STDOUT_FILENO, &out) == 0 && S_ISREG(in.st_mode) &&
      in.st_dev == out.st_dev && in.st_ino == out.st_ino && size_of_input() > 0) {
    throw std::runtime_error("standard input and standard output are the same file");
  }
}

/// The consumer must not wait while rank 0 waits for the other ranks.
void close_ends() {
  close(STDIN_FILENO);
  if (close(STDOUT_FILENO) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write standard output");
}

void count_through(const PipeOptions& options) {
  // Closing while an exception unwinds fails the job, and waits for no other rank.
  struct Closing {
    Job job;
    ~Closing() { job.close(); }
  } closing{
      detail::Access::job(detail::start_from_environment({.name = options.name}, {.timeout = 60}))};
  const Bar bar = closing.job.bar(options.name, options.bar);
  std::int64_t count = options.bar.initial.value_or(0);
  const std::optional<char> record_end =
      options.bytes ? std::nullopt : std::optional(options.null ? '\0' : '\n');
  copy_through(record_end, [&](std::size_t bytes, std::size_t lines) {
    const auto items = static_cast<std::int64_t>(options.bytes ? bytes : lines);
    count += items;
    bar.add(items);
    bar.cover(bytes);
  });
  close_ends();
  // All that a pipe sees of its producer's death is an input that ends too soon.
  if (options.bar.work != Work::queue && count < options.bar.total &&
      detail::read_launch(detail::variable).task)
    throw CutShort{};
}

}  // namespace

int pipe(PipeOptions options) {
  BarOptions& bar = options.bar;
  if (bar.unit.empty()) bar.unit = options.bytes ? "B" : (options.null ? "records" : "lines");
  refuse_to_copy_onto_input();
  if (const auto size = size_of_input();
      size && !bar.total && !bar.source && bar.work != Work::queue) {
    if (options.bytes) {
      bar.total = *size + bar.initial.value_or(0);
    } else {
      bar.source = *size;
    }
  }

  // SIGPIPE waits until the last Status is out, and then does what it would have done to cat.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  try {
    count_through(options);
  } catch (const CutShort&) {
    // The task shows as failed, but the exit code is the producer's to give.
  } catch (const std::system_error&) {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    throw;
  }
  return 0;
}

}  // namespace rankbar::cli
