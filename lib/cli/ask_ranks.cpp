#include "cli/ask_ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "exchange/store/directory_channel.hpp"
#include "system/clock.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

void add_snapshots(const Run& run, std::vector<RankInfo>& ranks, Problems& problems) {
  const double now = time_in(run.folder);
  for (const std::string_view suffix : {snapshot_suffix, fallback_suffix}) {
    for (const ReceivedSnapshot& received : snapshots_in(run.folder, suffix, now, problems)) {
      const Report& report = received.snapshot.report;
      if (received.snapshot.ranks != std::ssize(ranks)) continue;
      ranks.at(static_cast<std::size_t>(report.rank)) = {
          report.rank, received.snapshot.host, received.snapshot.pid,
          row_of(snapshot_in(report), report.labels), std::max(0.0, now - received.time)};
    }
  }
}

/// Returns how many seconds it has waited. The age of an answer is given as of the start.
double add_answers(const Run& run, std::vector<RankInfo>& ranks) {
  DirectoryChannel channel(std::make_shared<RunFolder>(run.folder));
  std::random_device random;
  Request request{std::uniform_int_distribution<std::uint64_t>()(random), RequestKind::rank_row};
  channel.send_request(request);

  std::vector<bool> awaited;
  awaited.reserve(ranks.size());
  for (const RankInfo& rank : ranks) awaited.push_back(!rank.row || !rank.row->closed);
  // The first answer takes longest, as the tasks of a large array seldom look for a request.
  constexpr double longest_gap = 5;
  double give_up_at = longest_gap + request_period(run.status.task ? run.status.task->tasks : 1);
  const Stopwatch waited;
  for (Wakeup no_wakeup; std::ranges::count(awaited, true) > 0 && waited.seconds() < give_up_at;) {
    no_wakeup.sleep(std::max(0.05, static_cast<double>(ranks.size()) / 2000));
    // If another command has asked since, the ranks answer that one.
    request = channel.receive_request().value_or(request);
    for (const Answer& answer : channel.receive_answers()) {
      const auto index = static_cast<std::size_t>(answer.rank);
      if (answer.request != request.id || index >= ranks.size() || !awaited[index]) continue;
      RankInfo& rank = ranks[index];
      if (answer.pid != 0) std::tie(rank.host, rank.pid) = std::tie(answer.host, answer.pid);
      if (answer.payload.empty()) continue;
      rank.row = decode_row(answer.payload);
      rank.age = 0;
      awaited[index] = false;
      give_up_at = std::min(waited.seconds() + longest_gap, longest_wait_for_answers);
    }
  }
  return waited.seconds();
}

}  // namespace

std::vector<RankInfo> ask_ranks(const Run& run, Problems& problems) {
  std::vector<RankInfo> ranks(
      static_cast<std::size_t>(std::clamp(run.status.ranks, 0, limits::ranks)));
  for (int number = 0; RankInfo & rank : ranks) rank.rank = number++;
  if (!ranks.empty()) ranks[0] = {0, run.status.host, run.status.pid};
  try {
    add_snapshots(run, ranks, problems);
  } catch (const TransientError& error) {
    problems.insert(error.what());
  }
  try {
    const double waited = add_answers(run, ranks);
    for (RankInfo& rank : ranks) rank.age += waited;
  } catch (const std::runtime_error& error) {
    problems.insert(fmt::format("the ranks cannot be asked through {}: {}",
                                in_quotes(run.folder.native()), error.what()));
  }
  return ranks;
}

}  // namespace rankbar::cli
