#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

#include "rounds/transport.hpp"

namespace rankbar::detail {

/// What the FakeTransports of one job share. All of its ranks run on the test's thread.
struct FakeNetwork {
  struct Round {
    Pages merged;
    int arrived = 0;
  };
  int ranks = 0;
  std::map<int, Round> rounds = {};
  int failing_rank = -1;  // its next round throws
  bool abandoned = false;
  std::function<void()> during_poll = [] {};
};

/// Rounds with the real merge, without MPI. It has no handshake.
class FakeTransport : public Transport {
 public:
  FakeTransport(std::shared_ptr<FakeNetwork> network, int rank)
      : network_(std::move(network)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return network_->ranks; }
  Callers callers() const override { return Callers::explicit_poll; }
  void all_max(std::span<std::uint64_t> /*words*/) override { no_handshake(); }
  void broadcast(std::span<std::byte> /*from_rank_0*/) override { no_handshake(); }
  std::string gather(std::span<const std::byte> /*own*/) override { no_handshake(); }
  void abandon() noexcept override { network_->abandoned = true; }

  void start_round(Pages own) override {
    if (rank_ == network_->failing_rank) throw std::runtime_error("the network has failed");
    FakeNetwork::Round& round = network_->rounds[++round_];
    round.merged.resize(own.size());
    for (std::size_t page = 0; page < own.size(); ++page) merge(round.merged[page], own[page]);
    ++round.arrived;
  }
  const Pages* poll_round() override {
    network_->during_poll();
    if (network_->abandoned) throw PeerAbandoned();
    const FakeNetwork::Round& round = network_->rounds.at(round_);
    return round.arrived == size() ? &round.merged : nullptr;
  }

 private:
  [[noreturn]] static void no_handshake() { throw std::logic_error("a FakeTransport cannot wait"); }

  std::shared_ptr<FakeNetwork> network_;
  int rank_;
  int round_ = 0;
};

}  // namespace rankbar::detail
