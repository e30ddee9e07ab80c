#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "control/requests.hpp"

namespace rankbar::detail {

/// Finds out where all ranks are. It asks each for its row, groups them by that, and then asks for
/// the stacks that tell the groups apart. It does no I/O, and has no lock.
class Survey {
 public:
  using Ask = std::function<void(int rank, const Question& question)>;

  /// `ranks` has what is known already. Answers are not waited for from the `absent` ones. The
  /// stacks of the ranks that `question` names are taken even in a large job.
  Survey(const Question& question, std::vector<RankState> ranks, const std::vector<int>& absent,
         Ask ask, double now);

  void take(int from, Answer answer, double now);
  /// Goes on to the stacks, or ends, once all have answered or have had their time.
  void step(double now);

  const Request& request() const { return question_.request; }
  bool is_over() const { return stage_ == Stage::over; }
  /// As far as they are known so far.
  const std::vector<RankState>& ranks() const { return ranks_; }

 private:
  enum class Stage { rows, stacks, over };

  std::vector<std::vector<int>> groups_by_row() const;
  std::vector<int> ranks_to_unwind();
  void ask_for_stacks(double now);

  const Question question_;
  const Ask ask_;
  std::vector<RankState> ranks_;
  Stage stage_ = Stage::rows;
  std::uint64_t asked_id_ = 0;
  std::set<int> awaited_;
  double started_at_;
  double heard_at_;
  std::map<int, std::vector<int>> stands_for_;  // the ranks that share one rank's stack
};

}  // namespace rankbar::detail
