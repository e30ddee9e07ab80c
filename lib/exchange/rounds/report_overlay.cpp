#include "exchange/rounds/report_overlay.hpp"

#include <algorithm>
#include <tuple>

namespace rankbar::detail {

void ReportOverlay::add_report(Report&& report, Labels& labels, double now) {
  labels.merge(report.labels);
  RankReports& reports = by_rank_[report.rank];
  reports.heard_at = std::max(reports.heard_at, now);
  for_each_part([&]<class Part>() {
    for (auto& [key, news] : report.news.of<Part>()) {
      News<Part>& held = reports.news.of<Part>()[key];
      if (std::tie(news.now.stamp, news.now.round) >= std::tie(held.now.stamp, held.now.round)) {
        held = std::move(news);
      }
    }
  });
}

void ReportOverlay::drop_superseded(const Snapshot& merged) {
  for (auto reports = by_rank_.begin(); reports != by_rank_.end();) {
    bool empty = true;
    for_each_part([&]<class Part>() {
      NewsTable<Part>& table = reports->second.news.of<Part>();
      std::erase_if(table, [&](const auto& news) {
        const auto entry = merged.of<Part>().find(news.first);
        return entry != merged.of<Part>().end() && entry->second.stamp > news.second.now.round;
      });
      empty = empty && table.empty();
    });
    reports = empty ? by_rank_.erase(reports) : std::next(reports);
  }
}

Snapshot ReportOverlay::without_reported(Snapshot merged) const {
  for (const auto& reports : by_rank_) {
    for_each_part([&]<class Part>() {
      for (const auto& [key, news] : reports.second.news.of<Part>()) {
        const auto entry = merged.of<Part>().find(key);
        if (entry == merged.of<Part>().end()) continue;
        // If the rank has no share in that round, it had not opened this key yet.
        const auto share = std::ranges::find(news.before, entry->second.stamp, &Share<Part>::round);
        if (share != news.before.end()) withdraw(entry->second.value, share->value);
      }
    });
  }
  return merged;
}

void ReportOverlay::add_to(Snapshot& rest) const {
  for (const auto& reports : by_rank_)
    for_each_part([&]<class Part>() { add_news(rest.of<Part>(), reports.second); });
}

JobRecord job_of(const ReportOverlay::RankReports& reports) {
  const auto news = reports.news.of<JobRecord>().find(job_key);
  return news == reports.news.of<JobRecord>().end() ? JobRecord{} : news->second.now.value;
}

void forget_rates(Snapshot& rest) {
  for (auto& [key, bar] : rest.of<BarRecord>()) bar.value.latest.reals.rate = 0;
  rest.of<HardwareRecord>().clear();
}

}  // namespace rankbar::detail
