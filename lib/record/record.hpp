#pragma once

#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "rankbar/api.hpp"
#include "record/limits.hpp"
#include "record/parts.hpp"

namespace rankbar::detail {

/// Raise it with any change to the layout or the meaning of a Record, a message or a rank's file.
inline constexpr std::uint64_t record_version = 12;

/// Room for some of the parts of one kind. All ranks agree beforehand which key each slot carries.
template <class Part, std::size_t Slots, std::size_t Requests>
struct SlotGroup {
  std::array<Part, Slots> slots{};
  /// Keys that some rank has news of, asking for a slot in a later round. Peaks.
  std::array<Key, Requests> slot_requests{};
};

/// One name. Every rank that knows it writes the same bytes, so these merge as peaks.
struct TextSlot {
  Key key = 0;
  Key bar = 0;
  NameKind kind{};
  std::uint8_t length = 0;
  std::array<char, limits::name_bytes + 7> bytes{};
};

/// What each rank puts into a round, and what all get back. Its size does not grow with the job.
struct Record {
  struct Counts {
    Count closed = 0;
    Count pending = 0;  // ranks that need another round
  } counts;

  Key wanted = 0;  // a name that some rank lacks, for the next round's text slot. A peak.
  TextSlot text;
  SlotGroup<JobRecord, 1, 1> job;
  SlotGroup<BarRecord, 3, 6> bars;
  SlotGroup<MetricRecord, 8, 8> metrics;
  SlotGroup<PhaseRecord, 5, 4> phases;
  SlotGroup<HardwareRecord, 2, 2> hardware;
};

/// What travels in one round: one Record, or more to clear a backlog once all ranks have closed.
using Pages = std::vector<Record>;

inline constexpr std::uint64_t wire_version = record_version << 32 | sizeof(Record);

static_assert(sizeof(Record) <= limits::message_bytes, "see Adding a field in contributing.md");
static_assert(std::is_trivially_copyable_v<Record>);

template <class Part, class AnyRecord>
auto& group_of(AnyRecord& record) {
  if constexpr (std::is_same_v<Part, JobRecord>) return record.job;
  if constexpr (std::is_same_v<Part, BarRecord>) return record.bars;
  if constexpr (std::is_same_v<Part, MetricRecord>) return record.metrics;
  if constexpr (std::is_same_v<Part, PhaseRecord>) return record.phases;
  if constexpr (std::is_same_v<Part, HardwareRecord>) return record.hardware;
}

/// Pure, since MPI may run it on any thread, inside any of the application's calls.
RANKBAR_API void merge(Record& into, const Record& other) noexcept;

}  // namespace rankbar::detail
