#pragma once

#include <memory>

#include "link/exchange.hpp"
#include "link/link_ends.hpp"
#include "link/update_sender.hpp"
#include "rounds/late_updates.hpp"
#include "rounds/rounds.hpp"
#include "rounds/transport.hpp"

namespace rankbar::detail {

/// Runs one non-blocking allreduce after another. While one is overdue, the ranks send updates to
/// rank 0 on the link.
class AllreduceExchange : public Exchange {
 public:
  struct Options {
    /// The time between two rounds grows from the first to the second as the job ages.
    double interval = 0.2;
    double longest_interval = interval;
    /// Some rank uses the transport only inside the program's calls, so rounds may well be late.
    bool any_polled = false;
    LinkEnds link = {};
  };

  AllreduceExchange(std::unique_ptr<Transport> transport, LocalState& local, Options options);

  Result step(const Input& input) override;
  void end(bool after_fault) noexcept override;
  double use_link(double now) override;
  JobView view(double now) override;

 private:
  bool finish_round(double now);
  void start_round();
  double next_step(double now) const;
  Stage stage() const;
  double round_interval() const;
  double overdue_since() const;
  JobRecord recently_heard(double now) const;
  void judge_late_view(double now, const Snapshot& rest, const JobRecord& recent,
                       Coverage& coverage) const;

  std::unique_ptr<Transport> transport_;
  const int rank_;
  const int ranks_;
  const Options options_;
  const double update_period_;

  // Only `step` uses these.
  bool in_round_ = false;
  double next_round_ = 0;

  // Changed under the mutex of `local_`.
  LocalState& local_;
  Rounds rounds_;
  std::optional<UpdateSender> sender_;  // on the ranks other than 0
  LateUpdates late_;
  double round_time_ = 0;  // when the ranks sampled the last completed round
};

}  // namespace rankbar::detail
