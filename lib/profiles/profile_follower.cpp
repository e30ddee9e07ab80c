#include "profiles/profile_follower.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "record/numbers.hpp"

namespace rankbar::detail {
namespace {

using Points = std::span<const ProfilePoint>;

/// Differences that account for less than this part of the job contradict nothing.
constexpr double minor_part = 0.05;

/// Between two positive numbers, on a logarithmic scale.
double log_distance(double one, double other, double most) {
  return std::min(most, std::abs(std::log(one / other)));
}

Points points_in_pass(const BarProfile& bar, std::int64_t pass) {
  const auto pass_of = [](const ProfilePoint& point) { return point.position.pass; };
  return {std::ranges::lower_bound(bar.points, pass, {}, pass_of),
          std::ranges::upper_bound(bar.points, pass, {}, pass_of)};
}

double seconds_of(Points points) { return points.back().time - points.front().time; }

/// When the earlier run first was at `position`, or nothing if it never got so far. Where the
/// profile has no points of that pass, `latest` says which end of the gap to take.
std::optional<double> time_at(const BarProfile& bar, Position position, bool latest) {
  const auto after = std::ranges::lower_bound(bar.points, position, {}, &ProfilePoint::position);
  if (after == bar.points.end()) return std::nullopt;
  if (after == bar.points.begin()) return latest || after->position == position ? after->time : 0;
  const ProfilePoint& before = after[-1];
  if (before.position.pass != position.pass || after->position.pass != position.pass)
    return latest || after->position == position ? after->time : before.time;
  const double counted = after->position.count - before.position.count;
  if (position.ended || position.count > after->position.count || counted <= 0) return after->time;
  return std::lerp(before.time, after->time, (position.count - before.position.count) / counted);
}

/// The position that comes next. A pass may end with a slightly different count.
Position next_after(Position position) {
  if (position.ended) return {position.pass + 1, false, 0};
  position.count += position.count == std::floor(position.count) ? 1 : 1e-9;
  return position;
}

}  // namespace

bool ProfileFollower::contradicts(const BarProgress& progress, const BarProfile& bar) {
  const Position& position = progress.position;
  const double minor = minor_part * profile_.duration;
  const auto last_pass = static_cast<double>(bar.points.back().position.pass);
  if ((static_cast<double>(position.pass) / last_pass - 1) * seconds_of(bar.points) > minor)
    return true;
  const Points pass = points_in_pass(bar, position.pass);
  if (pass.empty()) return false;
  if (pass.back().length > 0 && progress.length > 0 && progress.ranks >= bar.ranks) {
    if (std::abs(progress.length / pass.back().length - 1) > 0.01) return true;
    has_matched_a_length_ = has_matched_a_length_ || progress.length == pass.back().length;
  }
  const Position& end = pass.back().position;
  if (!end.ended || (!position.ended && position.count <= end.count)) return false;
  return std::abs(position.count - end.count) * seconds_of(pass) > minor * std::max(1.0, end.count);
}

/// Nothing if the job contradicts the profile.
std::optional<ProfileFollower::Span> ProfileFollower::span_of(const JobProgress& job) {
  const double end = profile_.duration;
  Span span{0, end};
  for (const auto& [name, progress] : job) {
    const auto bar = profile_.bars.find(name);
    if (bar == profile_.bars.end() || contradicts(progress, bar->second)) return std::nullopt;
    Position position = positions_[name];
    if (position.ended) position.count = 0;
    const double last = bar->second.points.back().time;
    span.from = std::max(span.from, time_at(bar->second, position, false).value_or(last));
    span.to = std::min(span.to, time_at(bar->second, next_after(position), true).value_or(end));
  }
  for (const auto& [name, bar] : profile_.bars) {
    if (job.contains(name)) continue;
    const double opened_at = bar.points.front().time;
    // A short stage may be left out, as when its result is in a cache.
    if (opened_at >= span.from || seconds_of(bar.points) > 2 * minor_part * end)
      span.to = std::min(span.to, opened_at);
  }
  // Bars that run side by side do not keep exactly the same distance.
  if (span.from - span.to > 2 * minor_part * end) return std::nullopt;
  if (span.from > span.to) span.from = span.to = std::midpoint(span.from, span.to);
  return span;
}

/// The pace is the median ratio of the two runs' times, so an outage in either does not move it.
/// Segments of the present stage count most.
void ProfileFollower::add_segment(double now) {
  constexpr double shortest_segment = 3;
  const double end = profile_.duration;
  const double earlier_start = segments_.empty() ? 0 : segments_.back().earlier_end;
  const Segment fresh{now - segment_start_, earlier_now_ - earlier_start, earlier_now_,
                      positions_.size()};
  if (fresh.seconds < shortest_segment ||
      fresh.earlier_seconds < std::clamp(earlier_now_ / 8, end / 600, end / 50))
    return;
  segments_.push_back(fresh);
  segment_start_ = now;

  struct Ratio {
    double value;
    double weight;
  };
  std::vector<Ratio> ratios;
  double weights = 0;
  for (const Segment& segment : segments_) {
    const double weight = segment.earlier_seconds * (segment.bars == fresh.bars ? 1 : 0.1);
    ratios.push_back({segment.seconds / segment.earlier_seconds, weight});
    weights += weight;
  }
  std::ranges::sort(ratios, {}, &Ratio::value);
  double below = 0;
  const double median = std::ranges::find_if(ratios, [&](const Ratio& ratio) {
                          return (below += ratio.weight) >= weights / 2;
                        })->value;
  double sum = 0;
  double deviation = 0;
  for (const Ratio& ratio : ratios) {
    sum += ratio.weight * std::clamp(ratio.value, median / 1.1, median * 1.1);
    deviation += ratio.weight * log_distance(ratio.value, median, 0.4);
  }
  // The pace starts at 1, and leaves that as the evidence grows.
  const double prior = end / 250 / real(segments_.size());
  pace_ = (sum + prior) / (weights + prior);
  pace_misfit_ = deviation / (weights + end / 800);
}

/// A run's own ETA and range sum up how all its ranks have fared. Two runs of the same work have
/// about the same ones at the same position, however wrong those are.
void ProfileFollower::compare_estimates(double passed, const JobProgress& job) {
  constexpr double least_range = 0.06;
  const double duration = pace_ * profile_.duration;
  for (const auto& [name, progress] : job) {
    const std::vector<ProfilePoint>& points = profile_.bars.at(name).points;
    const auto after = std::ranges::lower_bound(points, earlier_now_, {}, &ProfilePoint::time);
    if (after == points.end() || after == points.begin() || segments_.empty()) continue;
    const ProfilePoint& before = after[-1];
    const OwnEstimate& own = progress.estimate;
    if (before.estimate.eta <= 0 || after->estimate.eta <= 0 || own.eta <= 0 ||
        before.position.pass != after->position.pass)
      continue;
    const double earlier_eta =
        pace_ * std::lerp(before.estimate.eta, after->estimate.eta,
                          (earlier_now_ - before.time) / (after->time - before.time));
    const double least_eta = duration / 400;
    const double miss =
        log_distance(own.eta + least_eta, earlier_eta + least_eta, 0.5) +
        log_distance(own.range + least_range, before.estimate.range + least_range, 0.6) / 2;
    compared_seconds_ = std::min(compared_seconds_ + passed, 0.4 * duration);
    if (compared_seconds_ > 0)
      estimate_misfit_ += (miss - estimate_misfit_) * std::min(1.0, passed / compared_seconds_);
  }
}

Expectation ProfileFollower::expectation(const JobProgress& job, Span span) const {
  const double end = profile_.duration;
  Expectation expected;
  expected.pace = pace_;
  const double misfit = expected.misfit = pace_misfit_ + 0.8 * estimate_misfit_;
  expected.weight = 1 / (1 + std::pow(misfit / 0.42, 16));
  expected.spread = std::hypot(0.03, 0.3 * misfit, 0.3 / real(1 + segments_.size()));
  // However alike two runs are in pace, they may converge after different numbers of steps.
  if (std::ranges::any_of(job, [](const auto& bar) { return bar.second.converges; }))
    expected.spread = std::hypot(expected.spread, 0.2);
  for (const Pause& pause : profile_.pauses) {
    if (pause.start < span.to + end / 200 && pause.start + pause.seconds > span.from - end / 200)
      expected.pause = std::max(expected.pause, pace_ * pause.seconds);
  }
  const double left = pace_ * (end - earlier_now_);
  if (overdue_ > std::max(2.0, std::min(left, 0.1 * pace_ * end))) return expected;
  expected.left = left;
  for (const auto& [name, progress] : job) {
    const BarProfile& bar = profile_.bars.at(name);
    const Points pass = points_in_pass(bar, progress.position.pass);
    // A loop that was left early, as on convergence, need not be left at the same place again.
    if (progress.position.ended || bar.ends_short || pass.empty() || !pass.back().position.ended ||
        progress.position.count > pass.back().position.count)
      continue;
    expected.bars[name] = {pace_ * std::max(0.0, pass.back().time - earlier_now_),
                           pass.back().position.count};
  }
  return expected;
}

std::optional<Expectation> ProfileFollower::observe(double now, const JobProgress& job) {
  if (is_dropped_) return std::nullopt;
  bool advanced = false;
  for (const auto& [name, progress] : job) {
    Position& position = positions_[name];
    advanced = advanced || progress.position > position;
    position = std::max(position, progress.position);
  }
  const std::optional<Span> span = span_of(job);
  is_dropped_ = !span;
  if (!span) return std::nullopt;

  const double passed = now - std::exchange(now_, now);
  const double reckoned = earlier_now_ + passed / pace_;
  // A bar that has only just advanced is at the start of its next item.
  const double latest = advanced ? std::min(span->to, span->from + passed / pace_) : span->to;
  earlier_now_ = std::clamp(reckoned, span->from, latest);
  overdue_ = advanced ? 0 : overdue_ + pace_ * std::max(0.0, reckoned - latest);
  if (advanced) add_segment(now);
  compare_estimates(passed, job);
  Expectation expected = expectation(job, *span);
  return expected.weight < 0.05 ? std::nullopt : std::optional(std::move(expected));
}

}  // namespace rankbar::detail
