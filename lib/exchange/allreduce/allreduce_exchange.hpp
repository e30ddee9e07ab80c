#pragma once

#include <memory>

#include "exchange/allreduce/message_channel.hpp"
#include "exchange/exchange.hpp"
#include "exchange/rounds/report_overlay.hpp"
#include "exchange/rounds/reporter.hpp"
#include "exchange/rounds/rounds.hpp"
#include "exchange/store/async_store_client.hpp"
#include "exchange/store/rank_0_watch.hpp"
#include "measure/local_state.hpp"

namespace rankbar::detail {

/// Runs one non-blocking allreduce after another. While one is overdue, the ranks send reports
/// straight to rank 0.
class AllreduceExchange : public Exchange {
 public:
  struct Options {
    /// The time between two rounds grows from the first to the second as the job ages.
    double interval = 0.2;
    double longest_interval = interval;
    /// Some rank uses the transport only inside the program's calls, so silence proves nothing.
    bool any_polled = false;
    /// For a polled job: a store through which the threads report whatever the program is doing.
    std::unique_ptr<AsyncStoreClient> fallback = nullptr;
    /// One for each topic. The exchange moves their messages.
    std::vector<std::shared_ptr<MessageChannel>> channels = {};
  };

  AllreduceExchange(std::unique_ptr<Transport> transport, LocalState& local, Options options);

  Result step(const Input& input) override;
  void end(bool after_fault) noexcept override;
  void run_fallback(double now) override;
  JobView view(double now) override;

 private:
  void receive_messages(double now);
  bool finish_round(double now);
  void start_round();
  void send_reports(double now, bool pass_ended);
  double next_step(double now) const;
  Stage stage() const;
  double round_interval() const;
  double overdue_since() const;
  double longest_report_period() const;
  bool is_silent(int rank, double heard_at) const;
  void find_silent_ranks(double now, Coverage& coverage) const;
  void find_silent_rank_0(Coverage& coverage) const;
  void judge_by_heard_ranks(double now, const Snapshot& own, Coverage& coverage) const;

  std::unique_ptr<Transport> transport_;
  const int rank_;
  const int ranks_;
  const double interval_;
  const double longest_interval_;
  const bool any_polled_;
  const std::vector<std::shared_ptr<MessageChannel>> channels_;

  // Only `step` uses these.
  Reporter reporter_;
  bool end_unreported_ = false;
  bool in_round_ = false;
  double next_round_ = 0;
  double last_step_ = 0;

  // Changed under the mutex of `local_`.
  LocalState& local_;
  Rounds rounds_;
  ReportOverlay overlay_;
  std::unique_ptr<AsyncStoreClient> fallback_;
  std::map<int, Heartbeat> heartbeats_;  // of the ranks that were ever heard through `fallback_`
  double round_time_ = 0;                // when the ranks sampled the last completed round
  Listening listening_;                  // when rank 0 was looking for reports
  Rank0Watch rank_0_;                    // on rank 1, through `fallback_`
  double delivered_at_ = 0;              // on rank 1: when it last had no message under way
};

}  // namespace rankbar::detail
