#include "runtime/advice.hpp"

#include "os/format.hpp"
#include "record/numbers.hpp"
#include "record/pass_totals.hpp"
#include "text/state_names.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

void warn_of_misuse(const Snapshot& merged, const Labels& labels, Console& console) {
  for (const auto& [key, bar] : merged.of<BarRecord>()) {
    const PassRecord& pass = bar.value.latest;
    if (*pass.peaks.work == *pass.peaks.least_work || !labels.contains(key)) continue;
    console.warn("work", format_text(R"(the ranks give "{}" different kinds of work, so it is )"
                                     "shown as {}; give all the same",
                                     labels.at(key).text, name_of(work_of(pass))));
  }
  if (merged.of<BarRecord>().size() >= limits::bar_names ||
      merged.of<MetricRecord>().size() >= limits::metrics) {
    console.warn("names", format_text("a job has at most {} bar names and {} counters and "
                                      "gauges; further ones are not counted",
                                      limits::bar_names, limits::metrics));
  }
}

void warn_of_stop_on_shards(const Snapshot& merged, const std::vector<BarStatus>& bars,
                            Console& console) {
  for (const BarStatus& bar : bars) {
    if (bar.work != Work::shard || bar.ranks < 2 || bar.state != State::running) continue;
    const PassRecord& pass = value_in<BarRecord>(merged, key_of(NameKind::bar, bar.name)).latest;
    // The ranks' counts may have been taken at slightly different times.
    const double allowed = 1 + bar.rate.value_or(0) / bar.ranks * 0.2;
    const Count least = *pass.live.count;
    const bool move_together = bar.per_rank || real(*pass.peaks.count - least) <= allowed;
    if (pass.counts.asking < 2 || pass.running() < bar.ranks || least < 10 || bar.elapsed < 1 ||
        !move_together)
      continue;
    console.warn("stop on shards",
                 format_text(R"(the ranks of "{}" seem to step together, but on a shard bar )"
                             "should_stop may turn true at different steps, and a collective save "
                             "would then hang; if they do, make it a lockstep bar",
                             bar.name));
  }
}

void warn_of_link(const LinkEnds& link, bool has_handshake, const Launch& launch,
                  const Coverage& coverage, const RankLocations& locations, double now,
                  Console& console) {
  const double patience = 5 + launch.ranks / updates_per_second;
  constexpr std::string_view advice =
      "; the job goes on, but counts may be late, a hang cannot be traced, and should_stop cannot "
      "agree on a step. "
      "Let UDP through between the hosts; RANKBAR_PORTS sets the ports";
  // Without a handshake, rank 0 cannot know whether the others use rankbar. The last rank is the
  // one most likely to be on another host.
  if (link.server && has_handshake && now > patience && link.server->unheard() > 0) {
    console.warn("link", format_text("{} of the {} ranks cannot reach rank 0{}",
                                     link.server->unheard(), launch.ranks, advice));
  } else if (link.client && !has_handshake && launch.rank == launch.ranks - 1 &&
             link.client->calling_for() > patience) {
    console.warn("link", format_text("rank {} cannot reach rank 0{}", launch.rank, advice));
  } else if (link.server && !coverage.unreachable.empty()) {
    console.warn("link", format_text("host {} cannot be reached, so the counts of {} rank{} may be "
                                     "out of date; the job goes on",
                                     printable(locations.host_of(coverage.unreachable[0])),
                                     coverage.unreachable.size(),
                                     coverage.unreachable.size() == 1 ? "" : "s"));
  } else if (link.client && !coverage.unreachable.empty() && coverage.silent_for > 10) {
    console.warn("link",
                 format_text("rank 1 has had no answer from host {} for {}: either the network is "
                             "down, or rank 0 no longer runs",
                             printable(locations.host_of(0)), duration_text(coverage.silent_for)));
  }
}

}  // namespace rankbar::detail
