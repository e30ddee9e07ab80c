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

}  // namespace rankbar::detail
