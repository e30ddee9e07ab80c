#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "exchange/requests.hpp"
#include "exchange/store/snapshot_store.hpp"
#include "exchange/store/tcp_store_client.hpp"

namespace rankbar::detail {

/// Where a job's store is, and who asks.
struct StoreAddress {
  std::string host;
  int port = 0;
  /// It is served by a rank, not by the launcher, and may be gone before the job ends.
  bool served_by_a_rank = false;
  /// The same for all that a worker runs, and different after a restart.
  std::string worker;
  /// Restarts that this host has counted. Other hosts may have counted fewer.
  std::int64_t restarts = 0;
};

/// Snapshots in torch's TCPStore, with a key for each rank, and a list of the ranks that have
/// written since rank 0 last read. Keys survive an elastic restart, so
/// they are kept in generations: a rank that finds its place taken by another worker ends that
/// generation, and all move on. Within one, each rank's nth Job joins the others' nth. Calls throw
/// std::system_error, and the next one connects again.
class TorchStore : public SnapshotStore {
 public:
  TorchStore(StoreAddress address, const std::string& program, const std::string& job_name,
             int rank, int ranks);

  void put(const RankSnapshot& snapshot) override;
  StoreContents collect() override;
  std::string run_name() override;

  // As in RequestChannel.
  void send_request(Topic topic, const Request& request);
  std::vector<Answer> receive_answers(Topic topic);
  std::optional<Request> receive_request(Topic topic);
  void send_answers(Topic topic, int rank, const std::vector<Answer>& answers);

  const StoreAddress& address() const { return address_; }
  /// As `run_name`, but it asks nothing, and is empty until the store has answered.
  const std::string& known_run_name() const { return run_name_; }

 private:
  template <class Call>
  auto connected(Call call);
  bool generation_is_over();
  void find_run();
  std::vector<int> take_writers();
  std::vector<std::string> read_ranks(const std::vector<int>& ranks, std::string_view prefix,
                                      bool keys_exist);
  std::string generation_key(std::string_view name) const;

  const StoreAddress address_;
  const Strings environment_ = copy_of_environment();
  const std::string program_key_;
  const std::string job_key_;
  const int rank_;
  const int ranks_;
  std::optional<TcpStoreClient> client_;
  std::int64_t generation_ = 0;
  std::string claim_;  // a random name, with which this Job takes its place in a run
  std::string run_key_;
  std::string run_name_;
  std::uint64_t serial_ = 0;  // tells a new snapshot from an old one that says the same

  std::map<Topic, Request> requests_;  // the last that were sent
  std::string collected_run_;
  std::vector<std::uint64_t>
      seen_;  // each rank's serial; empty until their keys are known to exist
};

}  // namespace rankbar::detail
