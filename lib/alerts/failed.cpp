
#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "text/wording.hpp"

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

std::optional<Finding> find_first_error(const Evidence& evidence) {
  const FaultRecord& faults = job_in(evidence.merged).faults;
  if (!faults.live.first_error || evidence.ranks == 1) return std::nullopt;
  const int rank = faults.rank_of_error();
  const auto label = evidence.labels.find(FaultRecord::key_of_error(rank));
  if (label == evidence.labels.end()) return std::nullopt;
  const std::string name = evidence.locations.name(std::array{rank}, 1);
  const std::string error = printable(label->second.text);
  Finding finding{.kind = AlertKind::failed,
                  .subject = label->first,
                  .ranks = {},
                  .text = "",
                  .hold = 0,
                  .linger = 0};
  if (faults.error_is_of_communication()) {
    finding.text = format_text("{} could not communicate, so the cause may be on another rank: {}",
                               name, error);
  } else {
    finding.ranks = {rank};
    finding.text = format_text("{} was the first to fail: {}", name, error);
  }
  return finding;
}

}  // namespace rankbar::detail
