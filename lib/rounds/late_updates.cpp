#include "rounds/late_updates.hpp"

#include <algorithm>

namespace rankbar::detail {

void LateUpdates::add(Update&& update, Labels& labels, double now) {
  labels.merge(update.labels);
  Rank& rank = by_rank_[update.rank];
  rank.heard_at = now;
  for_each_part([&]<class Part>() {
    for (auto& [key, entry] : update.entries.of<Part>())
      rank.entries.of<Part>()[key] = std::move(entry);
  });
}

void LateUpdates::drop_superseded(const Snapshot& merged) {
  for (auto rank = by_rank_.begin(); rank != by_rank_.end();) {
    bool empty = true;
    for_each_part([&]<class Part>() {
      EntryUpdates<Part>& table = rank->second.entries.of<Part>();
      std::erase_if(table, [&](const auto& late) {
        const auto entry = merged.of<Part>().find(late.first);
        return entry != merged.of<Part>().end() && entry->second.stamp > late.second.now.round;
      });
      empty = empty && table.empty();
    });
    rank = empty ? by_rank_.erase(rank) : std::next(rank);
  }
}

Snapshot LateUpdates::without_outdated_shares(Snapshot merged) const {
  for (const auto& rank : by_rank_) {
    for_each_part([&]<class Part>() {
      for (const auto& [key, late] : rank.second.entries.of<Part>()) {
        const auto entry = merged.of<Part>().find(key);
        if (entry == merged.of<Part>().end()) continue;
        // If the rank has no share in that round, it had not opened this key yet.
        const auto share = std::ranges::find(late.before, entry->second.stamp, &Share<Part>::round);
        if (share != late.before.end()) withdraw(entry->second.value, share->value);
      }
    });
  }
  return merged;
}

void LateUpdates::add_to(Snapshot& rest) const {
  for (const auto& rank : by_rank_) {
    for_each_part([&]<class Part>() {
      Table<Part>& table = rest.of<Part>();
      for (const auto& [key, late] : rank.second.entries.of<Part>()) {
        if (table.size() >= most_keys<Part> && !table.contains(key)) continue;
        Entry<Part>& entry = table[key];
        merge(entry.value, late.now.value);
        entry.time = std::max(entry.time, rank.second.heard_at);
      }
    });
  }
}

void forget_rates(Snapshot& rest) {
  for (auto& [key, bar] : rest.of<BarRecord>()) bar.value.latest.reals.rate = 0;
  rest.of<HardwareRecord>().clear();
}

}  // namespace rankbar::detail
