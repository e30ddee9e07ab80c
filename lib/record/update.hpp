#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "record/snapshot.hpp"

namespace rankbar::detail {

/// What a rank put into one round for one key.
template <class Part>
struct Share {
  std::uint64_t round = 0;
  std::uint64_t stamp = 0;  // of its own entry
  Part value{};
};

/// A rank's newest value for a key. In a job with rounds, rank 0 must subtract the rank's old share
/// from the merged sum, and may hold the merge of any recent round. So those shares come with it.
template <class Part>
struct EntryUpdate {
  Share<Part> now;  // `round` is the last that the rank had started
  std::vector<Share<Part>> before;
};

template <class Part>
using EntryUpdates = std::map<Key, EntryUpdate<Part>>;

/// The entries of one rank's snapshot that travel to rank 0 outside the rounds.
struct Update {
  int rank = 0;
  int pid = 0;
  std::string host;  // empty if rank 0 has it already
  PerPart<EntryUpdates> entries;
  Labels labels;
};

/// The entries of a rank's snapshot for which `is_wanted(key, entry)` holds, with their labels.
template <class IsWanted>
Update update_of(int rank, const Snapshot& own, const Labels& labels, IsWanted is_wanted) {
  Update update;
  update.rank = rank;
  for_each_part([&]<class Part>() {
    for (const auto& [key, entry] : own.of<Part>()) {
      if (!is_wanted(key, entry)) continue;
      update.entries.of<Part>()[key].now = {0, entry.stamp, share_in<Part>(own, key)};
      for (const Key name : names_in(key, entry.value)) {
        if (const auto label = labels.find(name); label != labels.end())
          update.labels.insert(*label);
      }
    }
  });
  return update;
}

/// With all entries.
Update update_of(int rank, const Snapshot& own, const Labels& labels);

JobRecord job_in(const PerPart<EntryUpdates>& entries);

std::string encode(const Update& update);
/// Throws std::runtime_error unless the bytes are exactly one update.
Update decode_update(std::string_view bytes);

}  // namespace rankbar::detail
