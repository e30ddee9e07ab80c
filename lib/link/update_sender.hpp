#pragma once

#include <functional>
#include <memory>
#include <unordered_set>

#include "link/link_client.hpp"
#include "measure/local_state.hpp"
#include "os/process.hpp"
#include "record/update.hpp"

namespace rankbar::detail {

/// Sends a rank's updates to rank 0. Each has all that has changed since the last one that rank 0
/// has confirmed, so a lost update costs nothing. The caller holds the mutex of the LocalState.
class UpdateSender {
 public:
  UpdateSender(std::shared_ptr<LinkClient> client, LocalState& local, int rank, int ranks)
      : client_(std::move(client)), local_(local), rank_(rank), ranks_(ranks) {}

  /// `is_wanted` says whether rank 0 needs regular updates. It gets one anyway if it asks.
  bool is_due(double now, bool is_wanted);
  double next_update() const { return next_; }
  double sent_at() const { return sent_at_; }

  /// `amend` may add to the update, and leave out entries that rank 0 has got another way.
  void send(const Snapshot& own, double now, double period,
            const std::function<void(Update&)>& amend = nullptr);

 private:
  template <class>
  struct Stamps : std::map<Key, std::uint64_t> {};
  struct Contents {
    PerPart<Stamps> stamps;
    std::unordered_set<Key> labels;
    bool has_host = false;
  };

  void take_confirmation();
  double next_turn(double now, double period) const;

  const std::shared_ptr<LinkClient> client_;
  LocalState& local_;
  const int rank_;
  const int ranks_;
  const std::string host_ = host_name();
  const double joined_at_ = unix_time();
  Contents confirmed_;
  Contents last_sent_;
  double sent_at_ = -never;
  double next_ = 0;
};

}  // namespace rankbar::detail
