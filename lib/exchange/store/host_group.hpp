#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "exchange/requests.hpp"
#include "record/rank_snapshot.hpp"
#include "system/host_memory.hpp"

namespace rankbar::detail {

/// One rank's place in the memory that a run's ranks on one host share. It has no lock, since any
/// of them may be stopped or killed at any point. Times are those of the host's monotonic clock.
class HostGroup {
 public:
  static constexpr int most_members = 500;
  static constexpr std::size_t slot_bytes = std::size_t{64} << 10;

  /// Null if there is no shared memory, or no room in it.
  static std::unique_ptr<HostGroup> join(const std::string& name);

  /// All that have ever joined.
  int members() const;

  /// Replaces this rank's snapshot. Returns false, and leaves none, if it is too large.
  bool put(const RankSnapshot& snapshot, double now);
  /// The other ranks' snapshots, each with its age.
  std::vector<RankSnapshot> others(double now) const;
  /// Takes this rank's snapshot away. If this rank is the speaker, the next to ask takes over.
  void leave();

  /// Whether this rank is to write for all now. The speaker is, every `period`. Another rank takes
  /// its place once it is late.
  bool take_turn(double now, double period);
  /// Says that the write is over, and that the next will come `period` after it began.
  void end_turn(double period);
  bool is_speaker() const;

  /// For the speaker, when it has looked for a request. The id is 0 if there is none.
  void set_latest_request(Topic topic, std::uint64_t id, double valid_until);
  /// Nothing if the speaker has not looked lately. Any thread may ask.
  std::optional<std::uint64_t> latest_request(Topic topic, double now) const;

 private:
  struct Layout;

  HostGroup(std::unique_ptr<HostMemory> memory, int index);

  const std::unique_ptr<HostMemory> memory_;
  Layout& shared_;
  const int index_;
};

}  // namespace rankbar::detail
