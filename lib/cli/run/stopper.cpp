#include "cli/run/stopper.hpp"

#include <algorithm>

#include "os/processes.hpp"

namespace rankbar::cli {

std::optional<std::string> Stopper::update(const ProgramProgress& progress,
                                           detail::StopFlags& flags, pid_t program, int rank,
                                           double now) try {
  const ProgressReader* run = progress.run();
  if (run == nullptr || !run->rules().stop) return std::nullopt;
  flags.has_own_way = true;
  if (stops_in_time_) flags.has_asked = true;
  // A program that looks for its file once in a step needs that long to see it.
  if (const std::int64_t count = progress.shown().count(); std::exchange(count_, count) != count)
    flags.longest_step =
        std::max<double>(flags.longest_step, now - std::exchange(counted_at_, now).value_or(now));
  // In a script, the next program must not see the file.
  if (file_ && progress.shown().ending >= Ending::complete &&
      run->state().ending != Ending::stopped)
    undo();
  // Until it has begun to work, a program may not yet catch its signal.
  if (!flags.has_heard || (rank == 0 && progress.shown().lines == 0) ||
      std::exchange(has_tried_, true))
    return std::nullopt;
  const int signal = run->rules().stop.value_or(StopRules{}).signal;
  if (rank == 0 && signal == 0) file_.emplace(*run, progress.invocation());
  if (rank == 0 && signal != 0 && !signal_ranks(detail::process_tree(program), signal))
    return "no rank of the program runs on this host, so it cannot be asked to save and end";
  has_asked_ = true;
  return std::nullopt;
} catch (const std::runtime_error& error) {
  return error.what();
}

}  // namespace rankbar::cli
