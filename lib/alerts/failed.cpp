
#include "alerts/finding.hpp"
#include "os/format.hpp"

namespace rankbar::detail {

std::optional<Finding> find_failed_programs(const Evidence& evidence) {
  const ProgramRecord& program = job_in(evidence.merged).program;
  const auto failed = static_cast<std::size_t>(program.counts.failed);
  if (failed == 0 || evidence.ranks == 1) return std::nullopt;
  Finding finding{
      .kind = AlertKind::failed, .ranks = program.live.failed.ends(), .text = "", .hold = 0};
  finding.text =
      format_text("{} {} failed{} with exit code {}",
                  evidence.locations.name(finding.ranks, failed), failed == 1 ? "has" : "have",
                  failed == 1 ? "" : ", the first", program.exit_code(evidence.ranks).value_or(0));
  return finding;
}

}  // namespace rankbar::detail
