
#include <algorithm>
#include <array>

#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

std::optional<Finding> find_stopped_programs(const Evidence& evidence) {
  constexpr double shortest_stop = 5;
  const ProgramRecord& program = job_in(evidence.merged).program;
  const RankedMost& stopped = program.live.stopped;
  if (program.counts.stopped == 0 || stopped.value() < shortest_stop) return std::nullopt;
  Finding finding{.kind = AlertKind::silent, .ranks = {stopped.rank()}, .text = "", .hold = 0};
  finding.text = format_text(
      "{} {} stopped by a signal {} ago",
      evidence.locations.name(finding.ranks, static_cast<std::size_t>(program.counts.stopped)),
      program.counts.stopped == 1 ? "was" : "were", duration_text(stopped.value()));
  return finding;
}

Finding silence_of(const std::vector<int>& ranks, double seconds, const Evidence& evidence) {
  Finding finding{.kind = AlertKind::silent, .ranks = {}, .text = "", .hold = 0, .linger = 0};
  if (std::ssize(ranks) == evidence.ranks - 1 && ranks.size() > 1) {
    finding.text = format_text("no other rank has been heard for {}, so {} may itself be cut off",
                               duration_text(seconds), evidence.locations.name(std::array{0}, 1));
    return finding;
  }
  finding.ranks = ranks;
  finding.ranks.resize(std::min(ranks.size(), most_named_ranks));
  finding.text = format_text("{} {} been silent for {} and may be stopped or cut off",
                             evidence.locations.name(ranks, ranks.size()),
                             ranks.size() == 1 ? "has" : "have", duration_text(seconds));
  return finding;
}

}  // namespace rankbar::detail
