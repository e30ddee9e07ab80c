
#include "alerts/finding.hpp"
#include "os/format.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {
namespace {

Finding ran_out(Key key, const Laggards& who, Count count, const std::string& others,
                const Evidence& evidence) {
  Finding finding{.kind = AlertKind::ran_out, .subject = key, .ranks = {who.first()}, .text = ""};
  if (who.last() != who.first()) finding.ranks.push_back(who.last());
  finding.text = format_text("{}{} ran out of steps in {} at {}, while {}",
                             evidence.locations.name(finding.ranks, finding.ranks.size()),
                             who.last() - who.first() > 1 ? ", and perhaps some between," : "",
                             evidence.name_of(key), count, others);
  return finding;
}

}  // namespace

std::optional<Finding> find_ran_out(Key key, const BarRecord& bar, const Evidence& evidence) {
  const PassRecord& pass = bar.latest;
  // Only a program that has said so promises that all ranks have as many steps.
  if (static_cast<Work>(*pass.peaks.work) != Work::lockstep) return std::nullopt;
  const auto went_on = [](Count to) { return format_text("others went on to {}", to); };
  const auto expect = [&] { return format_text("others expect {}", *pass.peaks.total); };
  // After an early stop most ranks have finished short of the total, and a few may linger.
  const bool few_finished = 2 * pass.counts.finished <= pass.counts.opened;

  if (const auto count = pass.peaks.ran_out.get()) {
    const Laggards& who = pass.peaks.first_out;
    if (*pass.peaks.count > *count)
      return ran_out(key, who, *count, went_on(*pass.peaks.count), evidence);
    const bool at_own_total = pass.peaks.least_total.get() == count && *pass.peaks.total > *count;
    if (pass.running() > 0 && at_own_total) return ran_out(key, who, *count, expect(), evidence);
    if (pass.running() > 0 && few_finished && !pass.live.at_total &&
        at_standstill(job_in(evidence.merged))) {
      return ran_out(key, who, *count, "the others still wait for the next", evidence);
    }
  }
  if (const auto count = pass.live.at_total.get(); count && *pass.peaks.total > *count) {
    return ran_out(key, pass.live.first_at_total, *count, expect(), evidence);
  }
  // A short rank may have gone on to its next pass.
  const EndedPassRecord::Peaks& before = bar.before.peaks;
  if (before.ran_out && *before.most > *before.ran_out) {
    return ran_out(key, before.first_out, *before.ran_out, went_on(*before.most), evidence);
  }
  return std::nullopt;
}

}  // namespace rankbar::detail
