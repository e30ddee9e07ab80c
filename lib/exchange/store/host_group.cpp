#include "exchange/store/host_group.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "record/record.hpp"
#include "system/format.hpp"

namespace rankbar::detail {

/// All zeros is an empty group.
struct HostGroup::Layout {
  struct Slot {
    std::atomic<double> written_at;
    std::atomic<std::size_t> size;  // zero for no snapshot
    std::array<char, slot_bytes> bytes;

    /// A copy that is made during a write fails the snapshot's checksum. If the writer has been
    /// stopped there, it fails each time.
    std::optional<RankSnapshot> read(double now) const {
      for (int attempt = 0; attempt < 3; ++attempt) {
        const double age = std::max(0.0, now - written_at);
        const std::string copy(bytes.data(), std::min(size.load(), slot_bytes));
        if (copy.empty()) break;
        try {
          RankSnapshot snapshot = decode_snapshot(copy);
          snapshot.age = age;
          return snapshot;
        } catch (const std::runtime_error&) {
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
      }
      return std::nullopt;
    }
  };

  struct LatestRequest {
    std::atomic<std::uint64_t> id;
    std::atomic<double> valid_until;
  };

  std::atomic<int> joined;
  std::atomic<int> speaker;  // its index plus one, or zero for none
  std::atomic<double> spoke_at;
  std::atomic<double>
      due_after;  // how long after that its next write, or the end of this one, is due
  std::array<LatestRequest, 2> requests;  // by topic
  std::array<Slot, most_members> slots;

  static_assert(std::atomic<double>::is_always_lock_free);
};

HostGroup::HostGroup(std::unique_ptr<HostMemory> memory, int index)
    : memory_(std::move(memory)), shared_(*static_cast<Layout*>(memory_->data())), index_(index) {}

std::unique_ptr<HostGroup> HostGroup::join(const std::string& name) {
  const Key key = key_of({}, format_text("{} {} {}", geteuid(), wire_version, name));
  auto memory = HostMemory::open(format_text("rankbar-host-{:016x}", key), sizeof(Layout));
  if (!memory) return nullptr;
  const int index = static_cast<Layout*>(memory->data())->joined++;
  if (index >= most_members) return nullptr;
  return std::unique_ptr<HostGroup>(new HostGroup(std::move(memory), index));
}

int HostGroup::members() const { return std::min(shared_.joined.load(), most_members); }

bool HostGroup::put(const RankSnapshot& snapshot, double now) {
  const std::string bytes = encode(snapshot);
  if (bytes.size() > slot_bytes) {
    leave();
    return false;
  }
  Layout::Slot& slot = shared_.slots.at(static_cast<std::size_t>(index_));
  std::ranges::copy(bytes, slot.bytes.begin());
  slot.size = bytes.size();
  slot.written_at = now;
  return true;
}

std::vector<RankSnapshot> HostGroup::others(double now) const {
  std::vector<RankSnapshot> snapshots;
  for (int index = 0; index < members(); ++index) {
    if (index == index_) continue;
    if (auto snapshot = shared_.slots.at(static_cast<std::size_t>(index)).read(now))
      snapshots.push_back(*std::move(snapshot));
  }
  return snapshots;
}

void HostGroup::leave() {
  shared_.slots.at(static_cast<std::size_t>(index_)).size = 0;
  int self = index_ + 1;
  shared_.speaker.compare_exchange_strong(self, 0);
}

bool HostGroup::take_turn(double now, double period) {
  constexpr double takeover_delay = 2;
  double spoke_at = shared_.spoke_at;
  const int speaker = shared_.speaker;
  // A rank asks at least once a second, and should not miss its turn by a moment.
  const double own_wait = period - std::min(period, 1.0) / 2;
  const double others_wait = std::min(period, shared_.due_after.load()) + takeover_delay;
  const bool is_own = speaker == index_ + 1;
  const double wait = is_own ? own_wait : speaker == 0 ? 0 : others_wait;
  if (now - spoke_at < wait || !shared_.spoke_at.compare_exchange_strong(spoke_at, now))
    return false;
  // A speaker that stops in mid-write is replaced at once, but only one in a period, so that a slow
  // store does not get every rank's write.
  shared_.due_after = is_own ? 0 : period;
  shared_.speaker = index_ + 1;
  return true;
}

void HostGroup::end_turn(double period) {
  if (is_speaker()) shared_.due_after = period;
}

bool HostGroup::is_speaker() const { return shared_.speaker == index_ + 1; }

void HostGroup::set_latest_request(Topic topic, std::uint64_t id, double valid_until) {
  Layout::LatestRequest& latest = shared_.requests.at(static_cast<std::size_t>(topic));
  latest.id = id;
  latest.valid_until = valid_until;
}

std::optional<std::uint64_t> HostGroup::latest_request(Topic topic, double now) const {
  const Layout::LatestRequest& latest = shared_.requests.at(static_cast<std::size_t>(topic));
  return now < latest.valid_until ? std::optional(latest.id.load()) : std::nullopt;
}

}  // namespace rankbar::detail
