#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "record/pass_totals.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

std::optional<Finding> find_quiet_program(const Evidence& evidence) {
  const JobRecord& job = job_in(evidence.merged);
  const double quiet = *job.live.quiet;
  // A trainer has every reason to leave its optimiser alone, as for an evaluation.
  if (job.program.counts.ranks == 0) return std::nullopt;
  // Signs of life that ended soon after the last line are the start of a stall.
  if (!is_only_quiet(job) || quiet - since_sign_of_life(job) < 0.75 * *job.live.timeout)
    return std::nullopt;
  const bool communicates = evidence.ranks > 1 && job.waits.counts.ranks > 0 &&
                            *job.waits.live.quiet <= *job.live.timeout;
  return Finding{
      .kind = AlertKind::quiet,
      .ranks = {},
      .text = format_text(
          communicates
              ? fmt::runtime("no output for {}, but the ranks still communicate")
              : fmt::runtime("no new position for {}, but the program may still be working"),
          duration_text(quiet))};
}

}  // namespace rankbar::detail
