#include "runtime/advice.hpp"

#include "record/numbers.hpp"
#include "record/pass_totals.hpp"
#include "system/format.hpp"
#include "text/state_names.hpp"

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

void warn_if_polled_too_seldom(double age, double interval, Console& console) {
  constexpr double noticeably_old = 5;
  if (age <= noticeably_old + 2 * interval) return;
  console.warn("polled",
               "progress is out of date, since below MPI_THREAD_MULTIPLE it travels only while the "
               "ranks count; ask MPI_Init_thread for that level, or set OMPI_MPI_THREAD_LEVEL=3 "
               "(Open MPI) or MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE (MPICH)");
}

}  // namespace rankbar::detail
