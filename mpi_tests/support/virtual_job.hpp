#pragma once

#include <functional>
#include <vector>

#include "alerts/rank_row.hpp"
#include "measure/rank_meter.hpp"
#include "status/summary.hpp"

namespace rankbar::detail {

/// The ranks' own meters and the real merge, on a virtual clock and with no transport.
class VirtualJob {
 public:
  /// Says how a rank stands at `sample.time`.
  using Script = std::function<void(int rank, RankSample& sample)>;

  VirtualJob(int ranks, Script script, std::optional<double> stall_after = std::nullopt)
      : script_(std::move(script)) {
    for (int rank = 0; rank < ranks; ++rank) meters_.emplace_back(rank, stall_after, ranks);
  }

  Key name(NameKind kind, const std::string& text, Key bar = 0) {
    const Key key = key_of(kind, text, bar);
    labels_[key] = {kind, bar, text};
    return key;
  }

  /// A bar named "work" with the unit "it".
  static BarSample bar(PassSample pass) {
    pass.unit = key_of(NameKind::unit, "it");
    return {.key = key_of(NameKind::bar, "work"), .latest = std::move(pass)};
  }

  /// Has a round every `tick` seconds, and calls `after_round` after each.
  void run_until(double end, double tick = 0.2, const std::function<void()>& after_round = {}) {
    const double start = time_;
    for (int i = 1; start + i * tick <= end + 1e-9; ++i) {
      time_ = start + i * tick;
      round();
      if (after_round) after_round();
    }
  }

  /// Gives each rank a hardware sample.
  void sense(const std::function<void(int rank, HardwareSample& sample)>& script) {
    for (int rank = 0; rank < ranks(); ++rank) {
      HardwareSample sample{.seconds = 1};
      script(rank, sample);
      meters_[static_cast<std::size_t>(rank)].observe(sample);
    }
  }

  double time() const { return time_; }
  int ranks() const { return static_cast<int>(meters_.size()); }
  const Snapshot& merged() const { return merged_; }
  const Labels& labels() const { return labels_; }
  /// What a survey would find.
  std::vector<RankState> rows() {
    std::vector<RankState> all;
    for (RankMeter& meter : meters_)
      all.push_back({.rank = static_cast<int>(all.size()),
                     .row = row_of(meter.write(merged_), labels_, meter.last_waits()),
                     .has_answered = true});
    return all;
  }
  std::vector<BarStatus> bars() const { return summarize(merged_, labels_, ranks()); }
  BarStatus first_bar() const { return bars().at(0); }

 private:
  void round() {
    Snapshot next;
    for (int rank = 0; rank < ranks(); ++rank) {
      RankSample sample{.time = time_};
      script_(rank, sample);
      RankMeter& meter = meters_[static_cast<std::size_t>(rank)];
      meter.observe(sample);
      const Snapshot& own = meter.write(merged_);
      for_each_part([&]<class Part>() {
        for (const auto& [key, entry] : own.of<Part>()) {
          merge(next.of<Part>()[key].value, entry.value);
        }
      });
    }
    merged_ = std::move(next);
  }

  Script script_;
  std::vector<RankMeter> meters_;
  Snapshot merged_;
  Labels labels_{{key_of(NameKind::bar, "work"), {NameKind::bar, 0, "work"}},
                 {key_of(NameKind::unit, "it"), {NameKind::unit, 0, "it"}}};
  double time_ = 0;
};

/// Items done by `time` at a steady rate, safe from the rounding of a virtual clock.
inline Count items_by(double time, double rate) {
  return static_cast<Count>(std::max(0.0, time * rate + 1e-6));
}

}  // namespace rankbar::detail
