#pragma once

#include "link/link_ends.hpp"

namespace rankbar::detail {

/// Real ends of the link, on Unix sockets. A datagram is there as soon as it is sent, and no end
/// has a thread, so a test on a virtual clock decides when each rank hears it.
class TestLink {
 public:
  TestLink(std::shared_ptr<const Clock> clock, int ranks)
      : server(std::make_shared<LinkServer>(clock, LinkServer::Options{ranks, true})),
        clock_(std::move(clock)),
        ranks_(ranks) {}

  /// A new client has called rank 0, unless `is_invited` is false.
  LinkEnds end_of(int rank, bool is_invited = true) const {
    if (rank == 0) return {server, nullptr};
    auto client = std::make_shared<LinkClient>(clock_, LinkClient::Options{rank, ranks_});
    if (is_invited) client->offer(server->invitation());
    server->step();
    client->step();
    return {nullptr, std::move(client)};
  }

  const std::shared_ptr<LinkServer> server;

 private:
  const std::shared_ptr<const Clock> clock_;
  const int ranks_;
};

}  // namespace rankbar::detail
