#include "runtime/alert_stacks.hpp"

#include <algorithm>

#include "alerts/finding.hpp"

namespace rankbar::detail {

void AlertStacks::add_to(std::vector<Alert>& alerts, double now, const std::vector<int>& silent,
                         bool is_last) {
  const std::shared_ptr<RequestServer> server = server_.lock();
  std::erase_if(entries_, [&](const auto& entry) {
    return std::ranges::count(alerts, entry.first, &Alert::id) == 0;
  });
  for (Alert& alert : alerts) {
    if (alert.kind != name_of(AlertKind::stalled) && alert.kind != name_of(AlertKind::silent))
      continue;
    const auto [found, is_new] = entries_.try_emplace(alert.id, Entry{now});
    Entry& entry = found->second;
    if (is_new && server && !is_last && collections_.take_token(now)) {
      server->want_stacks(now, alert.ranks);
    } else if (is_new || !server) {
      entry.is_shown = entry.is_final = true;
    }
    const bool must_show = !entry.is_shown && (is_last || now - entry.raised_at >= longest_hold);
    const auto stacks = entry.is_final ? nullptr : server->latest_stacks();
    if (stacks && stacks->asked_at >= entry.raised_at) {
      const bool is_complete = stacks->is_over || std::ranges::includes(silent, stacks->missing);
      if (is_complete || must_show) entry.stacks = stacks->groups;
      if (is_complete) entry.is_shown = entry.is_final = true;
    }
    if (must_show) entry.is_shown = true;
    alert.stacks = entry.stacks;
  }
  std::erase_if(alerts, [&](const Alert& alert) {
    return entries_.contains(alert.id) && !entries_.at(alert.id).is_shown;
  });
}

bool AlertStacks::force(const std::vector<Alert>& alerts, double now) {
  const auto needs_a_stop = [](const StackGroup& group) {
    return group.note.find(advice_to_force) != std::string::npos;
  };
  const std::shared_ptr<RequestServer> server = server_.lock();
  bool waits = false;
  for (const Alert& alert : alerts) {
    const auto found = entries_.find(alert.id);
    if (!server || found == entries_.end()) continue;
    Entry& entry = found->second;
    if (!entry.is_forced && std::ranges::any_of(entry.stacks, needs_a_stop)) {
      entry = {.raised_at = now, .is_shown = true, .is_forced = true, .stacks = entry.stacks};
      server->want_stacks(now, alert.ranks, MayStop::yes);
    }
    waits = waits || (entry.is_forced && !entry.is_final && now - entry.raised_at < longest_hold);
  }
  return waits;
}

}  // namespace rankbar::detail
