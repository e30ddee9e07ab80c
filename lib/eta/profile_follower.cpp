#include "eta/profile_follower.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>
#include <cstdlib>
#define P(n, d) ([] { static const double v = getenv(#n) ? atof(getenv(#n)) : (d); return v; }())

namespace rankbar::detail {
namespace {

using Points = std::span<const ProfilePoint>;

/// Differences that account for less than this part of the job contradict nothing.
constexpr double minor_part = 0.05;

Points points_in_pass(const BarProfile& bar, std::int64_t pass) {
  const auto found = std::ranges::equal_range(
      bar.points, pass, {}, [](const ProfilePoint& point) { return point.position.pass; });
  return {found.begin(), found.end()};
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

/// The pace is the ratio of the two runs' times. Recent segments of the present stage count most,
/// and one that is far from the median, such as an outage, counts as if it were nearer.
void ProfileFollower::add_segment(double now) {
  const double end = profile_.duration;
  const double earlier_start = segments_.empty() ? 0 : segments_.back().earlier_end;
  const Segment fresh{now - segment_start_, earlier_now_ - earlier_start, earlier_now_,
                      positions_.size()};
  if (fresh.seconds < P(MINSEC, 0.5) ||
      fresh.earlier_seconds < std::clamp(earlier_now_ / P(GROW, 10), end / 600, end / P(SEG, 100)))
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
    const double weight = segment.earlier_seconds * (segment.bars == fresh.bars ? 1 : 0.1) *
                          std::exp((segment.earlier_end - earlier_now_) / (P(MEM, 0.5) * end));
    ratios.push_back({segment.seconds / segment.earlier_seconds, weight});
    weights += weight;
  }
  std::ranges::sort(ratios, {}, &Ratio::value);
  double below = 0;
  const double median = std::ranges::find_if(ratios, [&](const Ratio& ratio) {
                          return (below += ratio.weight) >= weights / 2;
                        })->value;
  const double prior = end / P(PRIOR, 3000);  // the weight of a pace of 1
  double sum = prior;
  double deviation = 0;
  for (const Ratio& ratio : ratios) {
    sum += ratio.weight * std::clamp(ratio.value, median / P(CLIP, 4), median * P(CLIP, 4));
    deviation += ratio.weight * std::min(P(DCAP, 1.5), std::abs(std::log(ratio.value / median)));
  }
  pace_ = sum / (weights + prior);
  misfit_ = deviation / (weights + end / P(MPRIOR, 200));
}

void ProfileFollower::compare_etas(double passed, const JobProgress& job) {
  for (const auto& [name, progress] : job) {
    const std::vector<ProfilePoint>& points = profile_.bars.at(name).points;
    const auto after = std::ranges::lower_bound(points, earlier_now_, {}, &ProfilePoint::time);
    if (after == points.end() || after == points.begin() || segments_.empty()) continue;
    const ProfilePoint& before = after[-1];
    if (before.eta <= 0 || after->eta <= 0 || progress.eta <= 0 ||
        before.position.pass != after->position.pass)
      continue;
    const double earlier =
        pace_ * std::lerp(before.eta, after->eta,
                          (earlier_now_ - before.time) / (after->time - before.time));
    const double floor = P(EFLOOR, 0.02) * profile_.duration * pace_;
    const double miss = std::abs(std::log((progress.eta + floor) / (earlier + floor)));
    eta_weight_ = std::min(eta_weight_ + passed, P(EMEM, 0.1) * profile_.duration * pace_);
    if (eta_weight_ > 0) eta_misfit_ += (miss - eta_misfit_) * std::min(1.0, passed / eta_weight_);
  }
}

Expectation ProfileFollower::expectation(const JobProgress& job, Span span) const {
  const double end = profile_.duration;
  Expectation expected;
  expected.pace = pace_;
  const double misfit = P(MW, 1) * misfit_ + P(EW, 1) * eta_misfit_;
  expected.weight = 1 / (1 + std::pow(misfit / P(M0, 0.4), P(POW, 4)));
  const auto segments = static_cast<double>(segments_.size());
  expected.spread = std::hypot(P(S0, 0.03), P(S1, 0.3) * misfit, P(S2, 0.3) / (1 + segments));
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
  is_dropped_ = !span || misfit_ > P(DROP, 10);
  if (is_dropped_) return std::nullopt;

  const double passed = now - std::exchange(now_, now);
  const double reckoned = earlier_now_ + passed / pace_;
  // A bar that has only just advanced is at the start of its next item.
  const double latest = advanced ? std::min(span->to, span->from + passed / pace_) : span->to;
  earlier_now_ = std::clamp(reckoned, span->from, latest);
  overdue_ = advanced ? 0 : overdue_ + pace_ * std::max(0.0, reckoned - latest);
  if (advanced) add_segment(now);
  compare_etas(passed, job);
  return expectation(job, *span);
}

}  // namespace rankbar::detail
