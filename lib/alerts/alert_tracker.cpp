#include "alerts/alert_tracker.hpp"

#include <algorithm>

namespace rankbar::detail {

std::vector<Alert> AlertTracker::update(double now, std::vector<Finding> findings,
                                        const RankLocations& locations, bool last) {
  for (Finding& finding : findings) {
    const auto [entry, is_new] = tracked_.try_emplace({finding.kind, finding.subject});
    Tracked& one = entry->second;
    // A slow host has several slow ranks, which take turns at being the slowest.
    const bool other_ranks =
        finding.ranks != one.finding.ranks && finding.kind != AlertKind::slow &&
        finding.kind != AlertKind::overrun && finding.kind != AlertKind::failed;
    if (is_new || other_ranks) {
      one.since = now;
      one.id.reset();
    }
    one.seen = now;
    one.finding = std::move(finding);
    if (!one.id && (last || now - one.since >= one.finding.hold)) one.id = ++raised_;
  }
  std::erase_if(tracked_, [&](const auto& entry) {
    const Tracked& one = entry.second;
    return one.seen < now && (last || !one.id || now - one.seen >= one.finding.linger);
  });

  std::vector<Alert> alerts;
  for (const auto& [subject, one] : tracked_) {
    if (!one.id) continue;
    Alert& alert = alerts.emplace_back(Alert{name_of(one.finding.kind),
                                             one.finding.ranks,
                                             {},
                                             one.finding.text,
                                             *one.id,
                                             one.finding.stacks});
    for (const int rank : alert.ranks) {
      const std::string host = locations.host_of(rank);
      if (!host.empty() && std::ranges::count(alert.hosts, host) == 0) alert.hosts.push_back(host);
    }
  }
  std::ranges::sort(alerts, {}, &Alert::id);
  return alerts;
}

}  // namespace rankbar::detail
