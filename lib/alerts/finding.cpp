#include "alerts/finding.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "record/pass_totals.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

std::optional<Finding> overrun_of(Key key, const PassRecord& pass, const Evidence& evidence) {
  Finding finding{.kind = "overrun", .subject = key, .ranks = {}, .text = ""};
  const auto total = given_total_of(pass);
  const std::string counts = total && count_of(pass) > *total
                                 ? fmt::format("counted {} of {}", count_of(pass), *total)
                                 : "";
  if (pass.overrun) {
    finding.ranks = {pass.overrun.rank()};
    finding.text =
        fmt::format("{} went {} past its total in {}{}; check the total",
                    evidence.locations.name(finding.ranks, 1), brief(pass.overrun.value()),
                    evidence.name_of(key), counts.empty() ? "" : ", which " + counts);
  } else if (!counts.empty()) {
    finding.text = fmt::format("{} {}; check the total", evidence.name_of(key), counts);
  } else {
    return std::nullopt;
  }
  return finding;
}

Finding ran_out(Key key, const Laggards& who, Count count, const std::string& others,
                const Evidence& evidence) {
  Finding finding{.kind = "ran_out", .subject = key, .ranks = {who.first()}, .text = ""};
  if (who.last() != who.first()) finding.ranks.push_back(who.last());
  finding.text = fmt::format("{}{} ran out of steps in {} at {}, while {}",
                             evidence.locations.name(finding.ranks, finding.ranks.size()),
                             who.last() - who.first() > 1 ? ", and perhaps some between," : "",
                             evidence.name_of(key), count, others);
  return finding;
}

std::optional<Finding> ran_out_of(Key key, const BarRecord& bar, const Evidence& evidence) {
  const PassRecord& pass = bar.latest;
  if (work_of(pass) != Work::lockstep) return std::nullopt;
  const auto went_on = [](Count to) { return fmt::format("others went on to {}", to); };
  const auto expect = [&] { return fmt::format("others expect {}", *pass.peaks.total); };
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

}  // namespace

std::string Evidence::name_of(Key key) const {
  const auto label = labels.find(key);
  return in_quotes(label == labels.end() ? "" : label->second.text);
}

bool Evidence::is_waiting_phase(Key key) const {
  constexpr std::string_view waiting_words =
      " wait waiting waitall sync synchronize synchronise barrier idle comm comms communicate"
      " communication exchange halo reduce allreduce gather allgather scatter alltoall bcast"
      " broadcast recv receive collective ";
  // Whole words, since "forecast" and "commit" are work.
  std::string word = " ";
  for (const char character : name_of(key)) {  // which ends in a quote
    const bool upper = character >= 'A' && character <= 'Z';
    if (upper || (character >= 'a' && character <= 'z')) {
      word += upper ? static_cast<char>(character - 'A' + 'a') : character;
    } else if (waiting_words.find(std::exchange(word, " ") + " ") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

std::vector<Finding> find_miscounts(const Evidence& evidence) {
  constexpr std::size_t most = 16;
  std::vector<Finding> findings;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    if (findings.size() >= most) break;
    if (!evidence.labels.contains(key)) continue;
    if (auto found = overrun_of(key, entry.value.latest, evidence)) findings.push_back(*found);
    if (auto found = ran_out_of(key, entry.value, evidence)) findings.push_back(*found);
  }
  return findings;
}

std::vector<Finding> find_stuck_sources(const Evidence& evidence) {
  constexpr double default_timeout = 30;
  std::vector<Finding> findings;
  for (const auto& [key, entry] : evidence.merged.of<BarRecord>()) {
    const PassRecord& pass = entry.value.latest;
    const RankedMost& stuck = pass.live.source_stuck;
    if (!stuck || stuck.value() < evidence.stall_after.value_or(default_timeout)) continue;
    // In lockstep all ranks have the same time step, so none of them is at fault.
    Finding finding{.kind = "stalled", .subject = key, .ranks = {}, .text = ""};
    std::string where;
    if (work_of(pass) != Work::lockstep && pass.running() == 1 && evidence.ranks > 1) {
      finding.ranks = {stuck.rank()};
      where = " on " + evidence.locations.name(finding.ranks, 1);
    }
    finding.text = fmt::format(
        "{} counts on, but its source no longer advances{}: it has all but stood still for {}",
        evidence.name_of(key), where, duration_text(stuck.value()));
    findings.push_back(std::move(finding));
  }
  return findings;
}

Finding silence_of(const std::vector<int>& ranks, double seconds, const Evidence& evidence) {
  constexpr std::size_t most_named = 64;
  Finding finding{.kind = "silent", .ranks = {}, .text = "", .hold = 0, .linger = 0};
  if (std::ssize(ranks) == evidence.ranks - 1 && ranks.size() > 1) {
    finding.text = fmt::format("no other rank has been heard for {}, so {} may itself be cut off",
                               duration_text(seconds), evidence.locations.name(std::array{0}, 1));
    return finding;
  }
  finding.ranks = ranks;
  finding.ranks.resize(std::min(ranks.size(), most_named));
  finding.text = fmt::format("{} {} been silent for {} and may be stopped or cut off",
                             evidence.locations.name(ranks, ranks.size()),
                             ranks.size() == 1 ? "has" : "have", duration_text(seconds));
  return finding;
}

Finding unheard_stall(double seconds, std::string_view why) {
  return {.kind = "stalled",
          .ranks = {},
          .text = fmt::format("no progress for {}; {}, so the one that is stuck cannot be named",
                              duration_text(seconds), why)};
}

}  // namespace rankbar::detail
