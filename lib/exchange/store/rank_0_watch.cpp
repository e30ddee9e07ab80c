#include "exchange/store/rank_0_watch.hpp"

namespace rankbar::detail {

void Rank0Watch::update(double now, bool is_expected, AsyncStoreClient& client, LocalState& local) {
  if (!is_expected || !local.stands_still()) {
    listening_.since = listening_.until = now;
    return;
  }
  for (const ReceivedSnapshot& received : client.collect(now).snapshots) {
    const RankSnapshot& snapshot = received.snapshot;
    if (snapshot.report.rank != 0) continue;
    local.locations.set(0, snapshot.host, snapshot.pid);
    heartbeat_ = is_last(snapshot) ? std::nullopt : std::optional(received.heartbeat);
  }
  if (heartbeat_) heartbeat_->period = std::max(heartbeat_->period, client.period(now));
  const double since = std::max(listening_.since, client.listening().since);
  listening_ = client.listening();
  listening_.since = since;
}

void Rank0Watch::add_to(Coverage& coverage) const {
  if (!heartbeat_ || !heartbeat_->is_silent(listening_)) return;
  coverage.silent = {0};
  coverage.silent_for = listening_.until - std::max(heartbeat_->time, listening_.since);
}

}  // namespace rankbar::detail
