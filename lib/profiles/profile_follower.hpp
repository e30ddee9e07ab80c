#pragma once

#include <optional>
#include <vector>

#include "profiles/profile.hpp"

namespace rankbar::detail {

/// What an earlier run says about this one. Times are at this run's pace.
struct Expectation {
  struct Bar {
    double left = 0;   // of its pass
    double count = 0;  // at the end of that
  };

  std::optional<double> left;       // of the job; nothing while it is overdue
  double spread = 0;                // the standard deviation of the logarithm of a time left
  double misfit = 0;                // how far the runs differ, on the scale of a logarithm
  double weight = 1;                // against this run's own estimates; it falls as the runs differ
  double pace = 1;                  // seconds of this run for one of the earlier run
  double pause = 0;                 // for how long the earlier run stood still about here
  std::map<std::string, Bar> bars;  // the running ones whose end is known
  /// False for a run with other arguments, which may have had fewer passes or other bars to come.
  bool covers_the_job = true;
};

/// Finds, for each moment of a run, the moment at which an earlier run was as far.
class ProfileFollower {
 public:
  explicit ProfileFollower(Profile profile) : profile_(std::move(profile)) {}

  /// Nothing from the moment at which the job contradicts the profile.
  std::optional<Expectation> observe(double now, const JobProgress& job);
  /// Whether some bar has had the very length that it had before, and the pace has been measured.
  bool is_confirmed() const { return has_matched_a_length_ && !segments_.empty(); }
  const Profile& profile() const { return profile_; }

 private:
  /// The earlier run's times between which this one may be.
  struct Span {
    double from = 0;
    double to = 0;
  };
  /// The same work in both runs.
  struct Segment {
    double seconds = 0;
    double earlier_seconds = 0;
    double earlier_end = 0;
    std::size_t bars = 0;  // opened so far, which tells one stage from another
  };

  bool contradicts(const BarProgress& progress, const BarProfile& bar);
  std::optional<Span> span_of(const JobProgress& job);
  void add_segment(double now);
  void compare_estimates(double passed, const JobProgress& job);
  Expectation expectation(const JobProgress& job, Span span) const;

  Profile profile_;
  std::map<std::string, Position> positions_;
  bool is_dropped_ = false;
  bool has_matched_a_length_ = false;
  double now_ = 0;
  double earlier_now_ = 0;
  double overdue_ = 0;  // for how long it should have advanced, and has not
  double segment_start_ = 0;
  std::vector<Segment> segments_;
  double pace_ = 1;
  double pace_misfit_ = 0;      // how far the segments' ratios lie from the pace
  double estimate_misfit_ = 0;  // how far the two runs' own estimates have lately been apart
  double compared_seconds_ = 0;
};

}  // namespace rankbar::detail
