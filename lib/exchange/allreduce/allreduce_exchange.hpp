#pragma once

#include <atomic>
#include <memory>

#include "exchange/exchange.hpp"
#include "exchange/rounds/report_overlay.hpp"
#include "exchange/rounds/reporter.hpp"
#include "exchange/rounds/rounds.hpp"
#include "exchange/rounds/transport.hpp"
#include "exchange/store/async_store_client.hpp"
#include "measure/local_state.hpp"

namespace rankbar::detail {

/// Rounds over a Transport and, while one is overdue, direct reports to rank 0.
class AllreduceExchange : public Exchange {
 public:
  /// `any_polled`: some rank speaks only inside the application's calls, so silence proves nothing.
  /// Such a job may have a courier, by which the threads report whatever the application is doing.
  AllreduceExchange(std::unique_ptr<Transport> transport, std::unique_ptr<AsyncStoreClient> client,
                    LocalState& local, double interval, bool any_polled);

  double step(double now, bool pass_ended) override;
  Stage stage() const override;
  void end(bool after_fault) noexcept override;
  void tend(double now) override;
  bool take_news() override { return has_news_.exchange(false); }
  void look(double now, const Viewer& viewer) override;

 private:
  void receive_reports(double now);
  void finish_round(double now);
  double next_start(double now) const;
  void start_round();
  void send_reports(double now, bool pass_ended);
  double overdue_since() const;
  double longest_between_reports() const;
  bool is_silent(int rank, double heard_at) const;
  void find_silent_ranks(double now, Coverage& coverage) const;
  void judge_by_heard_ranks(double now, const Snapshot& own, Coverage& coverage) const;

  std::unique_ptr<Transport> transport_;
  const int rank_;
  const int ranks_;
  const double interval_;
  const bool any_polled_;

  std::atomic<bool> has_news_{false};  // set by whoever steps, cleared by the thread

  // Only `step` uses these.
  Reporter reporter_;

  bool end_unreported_ = false;
  bool in_round_ = false;
  double next_round_ = 0;
  double last_step_ = 0;

  // Changed under the desk's mutex.
  LocalState& local_;
  Rounds rounds_;
  ReportOverlay overlay_;
  std::unique_ptr<AsyncStoreClient> client_;
  std::map<int, Heartbeat> heartbeats_;  // of the ranks whose letters the courier has ever brought
  double round_time_ = 0;                // when the ranks sampled the last completed round
  double listened_at_ = 0;               // when rank 0 last looked for reports
  double listening_since_ = 0;
};

}  // namespace rankbar::detail
