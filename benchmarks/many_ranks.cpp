// Usage: many_ranks RANKS
// A healthy job of noisy shards on a virtual clock. Each rank has its real meters and fills a real
// Record; these are merged, and rank 0's estimator and alerts read the result. Prints JSON.

#include <cstdio>
#include <deque>
#include <string>

#include "alerts/alert_tracker.hpp"
#include "measure/rank_meter.hpp"
#include "rounds/rounds.hpp"
#include "status/summary.hpp"
#include "support/noisy_items.hpp"

using namespace rankbar::detail;

namespace {

constexpr Count items_a_rank = 200;
constexpr int rounds_a_job = 100;
constexpr Key bar_key = key_of(NameKind::bar, "work");
constexpr Key unit_key = key_of(NameKind::unit, "it");

struct Rank {
  Rank(int rank, int ranks) : items(rank, items_a_rank, 0.5), meter(rank, {}), rounds(ranks, 1) {}

  NoisyItems items;
  RankMeter meter;
  Rounds rounds;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int size = std::stoi(argv[1]);
  Labels labels{{bar_key, {NameKind::bar, 0, "work"}}, {unit_key, {NameKind::unit, 0, "it"}}};
  std::deque<Rank> ranks;
  double end = 0;
  for (int rank = 0; rank < size; ++rank)
    end = std::max(end, ranks.emplace_back(rank, size).items.end());

  const RankLocations locations;
  int wrong_counts = 0;
  std::size_t findings = 0;
  double error = 0;
  int scored = 0;
  for (int round = 1; round <= rounds_a_job + 1; ++round) {
    const double now = end * round / rounds_a_job;
    Record merged;
    Count truth = 0;
    for (Rank& rank : ranks) {
      PassSample pass = rank.items.at(now);
      pass.unit = unit_key;
      truth += pass.added;
      rank.meter.observe(RankSample{.time = now, .bars = {{.key = bar_key, .latest = pass}}});
      merge(merged, rank.rounds.fill(rank.meter.write(rank.rounds.merged()), labels)[0]);
    }
    for (Rank& rank : ranks) rank.rounds.absorb({merged}, labels, now);

    const Snapshot& snapshot = ranks.front().rounds.merged();
    const auto bars = summarize(snapshot, labels, size);
    if (round == 1) continue;  // the first round only announces the bar
    wrong_counts += bars.at(0).count != truth ? 1 : 0;
    findings += find_all({snapshot, labels, locations, size}, {}).size();
    if (round < rounds_a_job / 10 || round >= rounds_a_job) continue;
    error += 100 * std::abs(bars[0].eta.value_or(0) - (end - now)) / end;
    ++scored;
  }
  std::printf("{\"record\": %zu, \"wrong_counts\": %d, \"findings\": %zu, \"error\": %g}\n",
              sizeof(Record), wrong_counts, findings, error / scored);
}
