#include "exchange/rounds/reporter.hpp"

#include <algorithm>
#include <functional>

namespace rankbar::detail {
namespace {

template <class Part>
News<Part> news_of(Key key, const Entry<Part>& entry, const Snapshot& own, const Rounds* rounds) {
  News<Part> news{{0, entry.stamp, share_in<Part>(own, key)}, {}};
  if (rounds != nullptr) {
    news.now.round = rounds->started();
    news.before = rounds->shares<Part>(key);
  }
  return news;
}

}  // namespace

double report_period(int ranks, double interval) {
  return std::max(2 * interval, ranks / reports_per_second);
}

bool Reporter::due(double now, bool overdue) {
  // All ranks notice an overdue round at about the same time, so stagger their reports by rank.
  if (overdue && !overdue_)
    next_report_at_ = std::max(next_report_at_, now + rank_ / reports_per_second);
  overdue_ = overdue;
  return overdue && now >= next_report_at_;
}

std::vector<Report> Reporter::compose(double now, const Snapshot& own, const Labels& labels,
                                      const Rounds& rounds) {
  std::vector<Report> reports(1);
  std::size_t bytes = empty_report_bytes;
  const auto add = [&]<class Part>(Key key, const Entry<Part>& entry) {
    News<Part> news = news_of(key, entry, own, &rounds);
    std::size_t needed = encoded_bytes(news);
    std::vector<Key> names;
    for (const Key name : names_in(key, entry.value)) {
      if (name == 0 || sent_labels_.contains(name)) continue;
      names.push_back(name);
      needed += encoded_bytes(labels.at(name));
    }
    if (bytes + needed > limits::message_bytes) {
      if (reports.size() == most_messages_per_report) return false;
      reports.emplace_back();
      bytes = empty_report_bytes;
    }
    bytes += needed;
    reports.back().news.of<Part>()[key] = std::move(news);
    for (const Key name : names) {
      reports.back().labels[name] = labels.at(name);
      sent_labels_.insert(name);
    }
    sent_.of<Part>()[key] = {entry.stamp, now};
    return true;
  };

  // The rank's JobRecord is always sent, as a heartbeat.
  add(job_key, own.of<JobRecord>().at(job_key));
  std::vector<std::pair<double, std::function<bool()>>> waiting;
  for_each_part([&]<class Part>() {
    for (const auto& [key, entry] : own.of<Part>()) {
      const auto found = sent_.of<Part>().find(key);
      const Sent sent = found == sent_.of<Part>().end() ? Sent{} : found->second;
      if (sent.stamp == entry.stamp || rounds.delivered(key, entry)) continue;
      waiting.emplace_back(sent.time, [&add, at = key, &what = entry] { return add(at, what); });
    }
  });
  std::ranges::stable_sort(waiting, {}, [](const auto& one) { return one.first; });
  for (const auto& [since, add_it] : waiting) {
    if (!add_it()) break;
  }

  for (Report& report : reports) report.rank = rank_;
  next_report_at_ = now + report_period(ranks_ * static_cast<int>(reports.size()), interval_);
  return reports;
}

Report full_report(int rank, const Snapshot& own, const Labels& labels, const Rounds* rounds) {
  Report report;
  report.rank = rank;
  for_each_part([&]<class Part>() {
    for (const auto& [key, entry] : own.of<Part>()) {
      if (rounds != nullptr && key != job_key && rounds->delivered(key, entry)) continue;
      report.news.of<Part>()[key] = news_of(key, entry, own, rounds);
      for (const Key name : names_in(key, entry.value)) {
        if (name != 0) report.labels[name] = labels.at(name);
      }
    }
  });
  return report;
}

}  // namespace rankbar::detail
