
#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "record/pass_totals.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

std::optional<Finding> find_overrun(Key key, const PassRecord& pass, const Evidence& evidence) {
  Finding finding{.kind = AlertKind::overrun, .subject = key, .ranks = {}, .text = ""};
  const auto total = given_total_of(pass);
  const std::string counts = total && count_of(pass) > *total
                                 ? format_text("counted {} of {}", count_of(pass), *total)
                                 : "";
  if (pass.overrun) {
    finding.ranks = {pass.overrun.rank()};
    finding.text =
        format_text("{} went {} past its total in {}{}; check the total",
                    evidence.locations.name(finding.ranks, 1), brief(pass.overrun.value()),
                    evidence.name_of(key), counts.empty() ? "" : ", which " + counts);
  } else if (!counts.empty()) {
    finding.text = format_text("{} {}; check the total", evidence.name_of(key), counts);
  } else {
    return std::nullopt;
  }
  return finding;
}

}  // namespace rankbar::detail
