#include "profiles/profile.hpp"

#include <algorithm>
#include <cmath>

namespace rankbar::detail {
namespace {

constexpr double shortest_remembered_job = 2;
constexpr double shortest_remembered_pause = 5;

/// The error in seconds that comes of leaving out the middle one of three points.
double cost_of_removing(const ProfilePoint& before, const ProfilePoint& point,
                        const ProfilePoint& after) {
  const double span = after.time - before.time;
  const double counted = after.position.count - before.position.count;
  if (before.position.pass != after.position.pass || after.position.ended) return span / 4;
  if (counted <= 0) return 0;
  const double share = (point.position.count - before.position.count) / counted;
  // The second term keeps some points on a straight stretch too.
  return std::abs(before.time + share * span - point.time) + span / 50;
}

}  // namespace

/// Returns whether the bar has advanced.
bool ProfileRecorder::add(double now, const BarProgress& progress, BarProfile& bar) {
  std::vector<ProfilePoint>& points = bar.points;
  ProfilePoint point{now, progress.position, progress.length, progress.estimate};
  const bool has_more_ranks = progress.ranks > bar.ranks;
  bar.ranks = std::max(bar.ranks, progress.ranks);
  if (progress.ranks < bar.ranks) point.length = 0;
  if (point.position.ended && !progress.is_complete) bar.ends_short = true;
  if (points.empty()) {
    points.push_back(point);
    return true;
  }

  const ProfilePoint last = points.back();
  point.position = std::max(point.position, last.position);
  if (point.position.pass == last.position.pass && point.length != last.length) {
    // A length that comes late, or with more ranks, holds for the whole pass. One that changes does
    // not tell one input from another.
    const bool is_first = has_more_ranks || last.length == 0;
    if (!is_first || point.length == 0) point.length = point.length == 0 ? last.length : -1;
    for (auto earlier = points.rbegin();
         earlier != points.rend() && earlier->position.pass == last.position.pass; ++earlier)
      earlier->length = point.length;
  }
  if (point.position.pass == last.position.pass + 1 && !last.position.ended &&
      progress.count_before >= last.position.count) {
    points.push_back({now, {last.position.pass, true, progress.count_before}, last.length});
    if (progress.is_counted_length && progress.count_before < 0.99 * last.length)
      bar.ends_short = true;
  }
  const bool advanced = point.position != last.position;
  // The first and the last point of a standstill are enough, and the first alone of an ended pass.
  if (!advanced && point.position.ended) return false;
  if (!advanced && points.size() > 1 && points.rbegin()[1].position == last.position)
    points.pop_back();
  points.push_back(point);
  return advanced;
}

void ProfileRecorder::add_pause(Pause pause) {
  std::vector<Pause>& pauses = profile_.pauses;
  if (pause.seconds >= shortest_remembered_pause) pauses.push_back(pause);
  if (pauses.size() > Profile::most_pauses)
    pauses.erase(std::ranges::min_element(pauses, {}, &Pause::seconds));
}

void ProfileRecorder::observe(double now, const JobProgress& job) {
  if (has_too_many_bars_) return;
  bool advanced = false;
  for (const auto& [name, progress] : job) {
    BarProfile& bar = profile_.bars[name];
    points_ -= bar.points.size();
    advanced = add(now, progress, bar) || advanced;
    points_ += bar.points.size();
    has_counted_ = has_counted_ || progress.position.count > 0;
  }
  if (advanced) {
    add_pause({advanced_at_, now - advanced_at_});
    advanced_at_ = now;
  }
  profile_.duration = now;
  has_too_many_bars_ = profile_.bars.size() > Profile::most_bars;
  if (has_too_many_bars_) profile_ = {};
  if (!has_too_many_bars_ && points_ > Profile::most_points) thin();
}

/// Each sweep removes the points that matter least, but never two neighbours.
void ProfileRecorder::thin() {
  while (points_ > Profile::most_points / 2) {
    std::vector<double> costs;
    for (const auto& [name, bar] : profile_.bars) {
      for (std::size_t i = 1; i + 1 < bar.points.size(); ++i)
        costs.push_back(cost_of_removing(bar.points[i - 1], bar.points[i], bar.points[i + 1]));
    }
    std::vector<double> sorted = costs;
    const auto limit = sorted.begin() + std::ssize(sorted) / 3;
    std::ranges::nth_element(sorted, limit);
    auto cost = costs.begin();
    for (auto& [name, bar] : profile_.bars) {
      std::vector<ProfilePoint> kept;
      bool removed = false;
      for (std::size_t i = 0; i < bar.points.size(); ++i) {
        removed = i > 0 && i + 1 < bar.points.size() && *cost++ <= *limit && !removed;
        if (!removed) kept.push_back(bar.points[i]);
      }
      points_ -= bar.points.size() - kept.size();
      bar.points = std::move(kept);
    }
  }
}

const Profile* ProfileRecorder::profile() const {
  return has_counted_ && profile_.duration >= shortest_remembered_job ? &profile_ : nullptr;
}

}  // namespace rankbar::detail
