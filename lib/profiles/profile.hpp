#pragma once

// A profile says how far each bar of a job was at each time. A later run takes its ETA from it.

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rankbar::detail {

/// How far a bar is. It never falls.
struct Position {
  std::int64_t pass = 0;
  bool ended = false;
  double count = 0;  // for a bar that only covers a source, the fraction

  auto operator<=>(const Position&) const = default;
};

/// A bar's ETA from its own run alone. Zeros stand for none.
struct OwnEstimate {
  double eta = 0;
  double range = 0;  // the logarithm of its upper end over its lower
};

/// One bar at one moment.
struct BarProgress {
  Position position;
  double length = 0;               // its given total or source; 0 for none
  bool is_counted_length = false;  // it is a total
  int ranks = 0;
  double count_before = -1;  // at the end of the pass before; negative if that is not known
  bool is_complete = false;  // it has ended, and not short of its length
  OwnEstimate estimate = {};
  bool converges = false;
};
using JobProgress = std::map<std::string, BarProgress>;

struct ProfilePoint {
  double time = 0;
  Position position;
  double length = 0;  // the same all through a pass; 0 if there was none, and -1 if it changed
  OwnEstimate estimate = {};
};

struct BarProfile {
  int ranks = 0;
  bool ends_short = false;  // some pass did not reach its length
  std::vector<ProfilePoint> points;
};

/// A stretch in which no bar advanced.
struct Pause {
  double start = 0;
  double seconds = 0;
};

struct Profile {
  static constexpr std::size_t most_bars = 256;
  static constexpr std::size_t most_points = 2048;  // of all bars together
  static constexpr std::size_t most_pauses = 128;

  double duration = 0;
  std::map<std::string, BarProfile> bars;
  std::vector<Pause> pauses;
};

class ProfileRecorder {
 public:
  void observe(double now, const JobProgress& job);
  /// Null if the job is not worth remembering, or has too many bars.
  const Profile* profile() const;

 private:
  bool add(double now, const BarProgress& progress, BarProfile& bar);
  void add_pause(Pause pause);
  void thin();

  Profile profile_;
  std::size_t points_ = 0;
  double advanced_at_ = 0;
  bool has_counted_ = false;
  bool has_too_many_bars_ = false;
};

}  // namespace rankbar::detail
