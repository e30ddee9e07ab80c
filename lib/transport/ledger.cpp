#include "transport/ledger.hpp"

#include <algorithm>
#include <tuple>

namespace rankbar::detail {

void Ledger::enter(Report report, Labels& labels, double now) {
  labels.merge(report.labels);
  Account& account = accounts_[report.rank];
  account.heard_at = std::max(account.heard_at, now);
  for_each_part([&]<class Part>() {
    for (auto& [key, news] : report.news.of<Part>()) {
      News<Part>& held = account.news.of<Part>()[key];
      if (std::tie(news.now.stamp, news.now.round) >= std::tie(held.now.stamp, held.now.round)) {
        held = std::move(news);
      }
    }
  });
}

void Ledger::settle(const Sheet& merged) {
  for (auto account = accounts_.begin(); account != accounts_.end();) {
    bool empty = true;
    for_each_part([&]<class Part>() {
      NewsTable<Part>& table = account->second.news.of<Part>();
      std::erase_if(table, [&](const auto& news) {
        const auto entry = merged.of<Part>().find(news.first);
        return entry != merged.of<Part>().end() && entry->second.stamp > news.second.now.round;
      });
      empty = empty && table.empty();
    });
    account = empty ? accounts_.erase(account) : std::next(account);
  }
}

Sheet Ledger::rest_of(Sheet merged) const {
  for (const auto& account : accounts_) {
    for_each_part([&]<class Part>() {
      for (const auto& [key, news] : account.second.news.of<Part>()) {
        const auto entry = merged.of<Part>().find(key);
        if (entry == merged.of<Part>().end()) continue;
        // With no share in that round, the rank had not opened it yet.
        const auto share = std::ranges::find(news.before, entry->second.stamp, &Share<Part>::round);
        if (share != news.before.end()) withdraw(entry->second.value, share->value);
      }
    });
  }
  return merged;
}

void Ledger::add_to(Sheet& rest) const {
  for (const auto& account : accounts_) {
    for_each_part([&]<class Part>() {
      Table<Part>& table = rest.of<Part>();
      for (const auto& [key, news] : account.second.news.of<Part>()) {
        if (table.size() >= most_keys<Part> && !table.contains(key)) continue;
        Entry<Part>& entry = table[key];
        merge(entry.value, news.now.value);
        entry.time = std::max(entry.time, account.second.heard_at);
      }
    });
  }
}

JobRecord job_of(const Ledger::Account& account) {
  const auto news = account.news.of<JobRecord>().find(job_key);
  return news == account.news.of<JobRecord>().end() ? JobRecord{} : news->second.now.value;
}

void forget_rates(Sheet& rest) {
  for (auto& [key, bar] : rest.of<BarRecord>()) bar.value.latest.reals.rate = 0;
  rest.of<HardwareRecord>().clear();
}

}  // namespace rankbar::detail
