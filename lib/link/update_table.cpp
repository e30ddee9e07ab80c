#include "link/update_table.hpp"

#include <algorithm>

#include "eta/forecast.hpp"
#include "os/clock.hpp"

namespace rankbar::detail {

namespace {

template <class Part>
void add_entry(Table<Part>& table, Key key, const Part& value) {
  if (table.size() < most_keys<Part> || table.contains(key)) merge(table[key].value, value);
}

template <class Part>
void add_table(Table<Part>& table, const Table<Part>& other) {
  for (const auto& [key, entry] : other) add_entry(table, key, entry.value);
}

/// The ranks never see a merge, so this estimates for each what it would have with `pool`.
void add_rank(Snapshot& sum, int rank, const Snapshot& own, const Table<BarRecord>& pool,
              bool is_silent) {
  for_each_part([&]<class Part>() {
    if (std::is_same_v<Part, BarRecord> || (is_silent && std::is_same_v<Part, HardwareRecord>))
      return;
    add_table(sum.of<Part>(), own.of<Part>());
  });
  for (const auto& bar : own.of<BarRecord>()) {
    auto share = share_in<BarRecord>(own, bar.first);
    const auto pooled = pool.find(bar.first);
    if (is_running(share)) {
      const bool has_pool = pooled != pool.end() && pooled->second.value.pass == share.pass;
      project(share.latest, has_pool ? pooled->second.value.latest : bar.second.value.latest, rank);
    }
    if (is_silent) share.latest.reals.rate = 0;
    add_entry(sum.of<BarRecord>(), bar.first, share);
  }
}

bool is_open(const UpdateTable::Rank& rank) {
  return !rank.is_silent && job_in(rank.snapshot).counts.closed == 0;
}

}  // namespace

bool UpdateTable::put(Update&& update, double time) {
  if (update.rank < 0 || update.rank >= ranks_) return false;
  Block& block = blocks_[update.rank / ranks_in_a_block];
  Rank& rank = block.ranks[update.rank];
  if (job_in(rank.snapshot).counts.closed > 0) return true;
  if (!update.host.empty()) locations_.set(update.rank, update.host, update.pid);
  labels_.merge(update.labels);
  for_each_part([&]<class Part>() {
    for (const auto& [key, entry] : update.entries.of<Part>())
      rank.snapshot.of<Part>()[key] = {entry.now.value, entry.now.stamp, time};
  });
  rank.time = time;
  block.has_changed = true;
  return job_in(rank.snapshot).counts.closed > 0;
}

void UpdateTable::set_silent(const std::vector<int>& ranks) {
  std::vector<int> changed;
  std::ranges::set_symmetric_difference(std::exchange(silent_, ranks), ranks,
                                        std::back_inserter(changed));
  for (const int rank : changed) {
    if (find(rank) == nullptr) continue;
    Block& block = blocks_[rank / ranks_in_a_block];
    block.ranks[rank].is_silent = std::ranges::binary_search(ranks, rank);
    block.has_changed = true;
  }
}

void UpdateTable::add_up(Block& block) const {
  block.sum = {};
  block.open = {};
  block.oldest = never;
  block.heard = static_cast<int>(block.ranks.size());
  for (const auto& [number, rank] : block.ranks) {
    add_rank(block.sum, number, rank.snapshot, pool_, rank.is_silent);
    if (!is_open(rank)) continue;
    merge(block.open, job_in(rank.snapshot));
    block.oldest = std::min(block.oldest, rank.time);
  }
}

void UpdateTable::merge_changes(const Snapshot* own) {
  const auto add_to_pool = [](Table<BarRecord>& pool, const Snapshot& snapshot) {
    for (const auto& [key, bar] : snapshot.of<BarRecord>()) add_entry(pool, key, bar.value);
  };
  pool_.clear();
  if (own != nullptr) add_to_pool(pool_, *own);
  for (auto& [first, block] : blocks_) {
    if (block.has_changed) {
      block.pool.clear();
      for (const auto& [number, rank] : block.ranks) add_to_pool(block.pool, rank.snapshot);
    }
    add_table(pool_, block.pool);
  }
  sum_ = {};
  for (auto& entry : blocks_) {
    Block& block = entry.second;
    if (std::exchange(block.has_changed, false)) add_up(block);
    for_each_part([&]<class Part>() { add_table(sum_.of<Part>(), block.sum.of<Part>()); });
  }
}

UpdateTable::View UpdateTable::view(double now, double fresh_for, const Snapshot* own,
                                    int own_rank) const {
  View view;
  view.merged = sum_;
  view.unheard = ranks_;
  if (own != nullptr) {
    view.other_ranks = sum_;
    add_rank(view.merged, own_rank, *own, pool_, false);
    if (job_in(*own).counts.closed == 0) view.recent = job_in(*own);
    --view.unheard;
  }
  for (auto& [key, bar] : view.merged.of<BarRecord>())
    bar.value.closed = job_in(view.merged).counts.closed;
  Coverage& coverage = view.coverage;
  for (const auto& [first, block] : blocks_) {
    view.unheard -= block.heard;
    view.open += static_cast<int>(block.open.counts.ranks);
    view.deferred += static_cast<int>(block.open.counts.deferred);
    if (block.open.counts.ranks > 0) coverage.age = std::max(coverage.age, now - block.oldest);
    if (now - block.oldest <= fresh_for) {
      merge(view.recent, block.open);
      continue;
    }
    for (const auto& [number, rank] : block.ranks) {
      if (is_open(rank) && now - rank.time <= fresh_for) merge(view.recent, job_in(rank.snapshot));
    }
  }
  coverage.complete = silent_.empty() && view.unheard == 0 && coverage.age <= fresh_for;
  return view;
}

const UpdateTable::Rank* UpdateTable::find(int rank) const {
  const auto block = blocks_.find(rank / ranks_in_a_block);
  if (block == blocks_.end()) return nullptr;
  const auto found = block->second.ranks.find(rank);
  return found == block->second.ranks.end() ? nullptr : &found->second;
}

std::vector<Update> UpdateTable::updates() const {
  std::vector<Update> all;
  for (const auto& [first, block] : blocks_) {
    for (const auto& [number, rank] : block.ranks) {
      Update& update = all.emplace_back(update_of(number, rank.snapshot, labels_));
      update.host = locations_.host_of(number);
      update.pid = locations_.pid_of(number);
    }
  }
  return all;
}

}  // namespace rankbar::detail
