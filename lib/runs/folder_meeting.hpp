#pragma once

#include <memory>

#include "link/exchange.hpp"
#include "link/link_client.hpp"
#include "link/meeting_place.hpp"
#include "os/worker.hpp"
#include "runs/run_folder.hpp"
#include "runs/run_series.hpp"

namespace rankbar::detail {

/// The meeting place in the shared directory. It does its I/O on a thread of its own, so that a
/// file server that hangs holds up nothing.
class FolderMeeting : public MeetingPlace {
 public:
  struct Options {
    int rank = 0;
    int ranks = 2;
    std::shared_ptr<LinkClient> client = nullptr;  // on the ranks other than 0
    Warn warn = nullptr;                           // null if failures are not worth a word
    bool has_counts = true;  // so that even a rank 0 without any should wait for this rank
    Worker::Runs runs = Worker::Runs::on_a_thread;
  };

  FolderMeeting(const RunSeries& series, const Options& options);

  /// That of the run which this rank takes part in, as far as that is known.
  const std::shared_ptr<RunFolder>& folder() const;

  void post(const Invitation& invitation) override;
  std::vector<Update> collect(double now, double period) override;
  bool was_awaited() const override;
  void take_down(std::vector<Update> unfinished) override;
  bool search(double now, bool is_urgent) override;
  void leave(Update last) override;
  bool is_busy() const override;
  bool has_worked() const override;

 private:
  struct Shared;
  void run_task(std::function<void(Shared&)> task);

  const std::shared_ptr<Shared> shared_;
  Worker worker_;
  double looked_at_ = -never;
  double touched_at_ = 0;
  bool has_looked_urgently_ = false;
};

}  // namespace rankbar::detail
