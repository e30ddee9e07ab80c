#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

#include "exchange/rounds/transport.hpp"

namespace rankbar::detail {

/// What the FakeTransports of one job share. All of its ranks run on the test's thread.
struct FakeNetwork {
  struct Round {
    Pages merged;
    int arrived = 0;
  };
  struct Message {
    int from = 0;
    int to = 0;
    std::string bytes;
  };

  int ranks = 0;
  std::map<int, Round> rounds = {};
  std::deque<Message> messages = {};  // sent, and not yet received
  int messages_sent = 0;
  int failing_rank = -1;  // its next round throws
  bool abandoned = false;
  bool newest_message_first = false;
  std::function<void()> during_poll = [] {};
};

/// Rounds with the real merge, and messages, without MPI. It has no handshake.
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

  bool is_sending_to(int rank) const override {
    return std::ranges::count(network_->messages, rank, &FakeNetwork::Message::to) > 0;
  }
  void send(int to, std::string message) override {
    if (message.empty() || message.size() > limits::message_bytes)
      throw std::logic_error("a message of " + std::to_string(message.size()) + " bytes");
    ++network_->messages_sent;
    auto& all = network_->messages;
    all.insert(network_->newest_message_first ? all.begin() : all.end(),
               {rank_, to, std::move(message)});
  }
  std::optional<std::string> receive() override {
    const auto found = std::ranges::find(network_->messages, rank_, &FakeNetwork::Message::to);
    if (found == network_->messages.end()) return std::nullopt;
    std::string bytes = std::move(found->bytes);
    network_->messages.erase(found);
    return bytes;
  }
  std::size_t in_flight() override {
    return static_cast<std::size_t>(
        std::ranges::count(network_->messages, rank_, &FakeNetwork::Message::from));
  }

 private:
  [[noreturn]] static void no_handshake() { throw std::logic_error("a FakeTransport cannot wait"); }

  std::shared_ptr<FakeNetwork> network_;
  int rank_;
  int round_ = 0;
};

}  // namespace rankbar::detail
