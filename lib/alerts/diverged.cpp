#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

std::optional<Finding> find_divergence(const std::string& name, const SolverState& solver) {
  if (!solver.diverged_at && !solver.descent.runs_away) return std::nullopt;
  return Finding{
      .kind = AlertKind::diverged,
      .subject = key_of(NameKind::bar, name),
      .ranks = {},
      .text =
          solver.diverged_at
              ? format_text("{} has had a NaN or an infinity since step {}", in_quotes(name),
                            *solver.diverged_at)
              : format_text("the residual of {} has risen to over a million times its first value",
                            in_quotes(name)),
      .hold = 0};
}

std::optional<Finding> find_bad_loss(const Evidence& evidence) {
  const FaultRecord& faults = job_in(evidence.merged).faults;
  if (!faults.live.bad_loss_at) return std::nullopt;
  const Count pass = faults.pass_of_bad_loss();
  // The hold lets the other ranks' updates arrive, which may tell of the same step.
  Finding finding{.kind = AlertKind::diverged,
                  .ranks = {},
                  .text = format_text("the loss became NaN or infinite after step {}{}",
                                      faults.step_of_bad_loss(),
                                      pass > 1 ? format_text(" of pass {}", pass) : ""),
                  .hold = 2 + evidence.ranks / 500.0};
  // One step later, the gradients have passed it on to every rank.
  const Laggards& first = faults.live.first_bad_loss;
  if (evidence.ranks > 1 && faults.counts.watching_loss == evidence.ranks &&
      first.first() == first.last()) {
    finding.ranks = {first.first()};
    finding.text += ", first on " + evidence.locations.name(finding.ranks, 1);
  }
  return finding;
}

}  // namespace rankbar::detail
