#include "rounds/rounds.hpp"

#include <algorithm>

namespace rankbar::detail {
namespace {

TextSlot text_of(Key key, const Label& label) {
  TextSlot slot{key, label.bar, label.kind, static_cast<std::uint8_t>(label.text.size())};
  std::ranges::copy(label.text, slot.bytes.begin());
  return slot;
}

}  // namespace

/// Returns whether this rank has changes that no completed round has carried.
template <class Part>
bool Rounds::fill_group(Pages& pages, const Snapshot& own, bool remember) {
  GroupState<Part>& state = groups_.of<Part>();
  const auto request_slot = [&](Key key) {
    auto& slot_requests = group_of<Part>(pages[key % pages.size()]).slot_requests;
    Key& slot_request = slot_requests[key / pages.size() % slot_requests.size()];
    if (state.scheduler.needs_slot_request(key)) slot_request = std::max(slot_request, key);
  };

  bool has_changes = false;
  for (const auto& [key, entry] : own.of<Part>()) {
    const auto sent = state.shares.find(key);
    const std::uint64_t sent_stamp = sent == state.shares.end() ? 0 : sent->second.back().stamp;
    if (entry.stamp == sent_stamp || state.scheduler.refuses(key)) continue;
    has_changes = true;
    request_slot(key);
  }

  const std::vector<Key>& plan = state.scheduler.plan();
  for (std::size_t i = 0; i < plan.size(); ++i) {
    Part& slot = group_of<Part>(pages[i / state.slots]).slots[i % state.slots];
    slot = share_in<Part>(own, plan[i]);
    const auto entry = own.of<Part>().find(plan[i]);
    if (!remember || (entry == own.of<Part>().end() && !closed_)) continue;
    // Rank 0 is at most one round behind this rank.
    std::vector<Share<Part>>& shares = state.shares[plan[i]];
    while (shares.size() > 1 && shares[1].round < completed_) shares.erase(shares.begin());
    shares.push_back({started_, entry == own.of<Part>().end() ? 0 : entry->second.stamp, slot});
  }

  if constexpr (std::is_same_v<Part, BarRecord>) {
    for (const Key key : plan) unclosed_bars_.erase(key);
    for (const Key key : unclosed_bars_) request_slot(key);
  }
  return has_changes;
}

Pages Rounds::fill(const Snapshot& own, const Labels& labels) {
  ++started_;
  if (!closed_ && job_in(own).counts.closed > 0) {
    closed_ = true;
    for (const auto& [key, entry] : merged_.of<BarRecord>()) {
      const BarRecord& bar = entry.value;
      const BarRecord& mine = value_in<BarRecord>(own, key);
      if (mine.latest.counts.opened == 0 || mine.pass < bar.pass) unclosed_bars_.insert(key);
    }
  }
  if (all_closed()) unclosed_bars_.clear();  // every bar has now ended, on all ranks
  return compose(own, labels, true);
}

// Only a round's first Record is remembered as sent, so newer values are sent again later.
Pages Rounds::refill(const Snapshot& own, const Labels& labels) {
  return compose(own, labels, false);
}

Record Rounds::known_passes() const {
  Record record;
  for_each_part([&]<class Part>() {
    if constexpr (HasPass<Part>) {
      const std::vector<Key>& plan = groups_.of<Part>().scheduler.plan();
      for (std::size_t i = 0; i < plan.size(); ++i) {
        group_of<Part>(record).slots[i].pass = value_in<Part>(merged_, plan[i]).pass;
      }
    }
  });
  return record;
}

Pages Rounds::compose(const Snapshot& own, const Labels& labels, bool remember) {
  Pages pages(pages_);
  bool pending = !may_be_last();
  for_each_part([&]<class Part>() { pending = fill_group<Part>(pages, own, remember) || pending; });
  for (std::size_t page = 0; page < wanted_.size(); ++page) {
    const auto label = labels.find(wanted_[page]);
    if (label != labels.end()) pages[page].text = text_of(label->first, label->second);
  }
  std::erase_if(missing_labels_, [&](Key key) { return labels.contains(key); });
  for (const Key key : missing_labels_) {
    const bool on_its_way = !wanted_.empty() && wanted_[key % wanted_.size()] == key;
    if (!on_its_way) pages[key % pages_].wanted = key;
  }
  pages[0].counts = {.closed = closed_ ? 1 : 0,
                     .pending = pending || !missing_labels_.empty() ? 1 : 0};
  return pages;
}

template <class Part>
void Rounds::absorb_group(const Pages& pages, const Labels& labels, double time) {
  constexpr std::size_t slots = GroupState<Part>::slots;
  SlotScheduler& scheduler = groups_.of<Part>().scheduler;
  std::vector<bool> running;
  for (const Key key : scheduler.plan()) {
    const Part& value = group_of<Part>(pages[running.size() / slots]).slots[running.size() % slots];
    running.push_back(is_running(value));
    merged_.of<Part>()[key] = {value, started_, time};
    for (const Key name : names_in(key, value)) {
      if (name != 0 && !labels.contains(name)) missing_labels_.insert(name);
    }
  }
  std::vector<Key> slot_requests;
  for (const Record& page : pages) {
    std::ranges::copy(group_of<Part>(page).slot_requests, std::back_inserter(slot_requests));
  }
  scheduler.advance(running, slot_requests, slots * pages_);
}

void Rounds::absorb(const Pages& merged, Labels& labels, double time) {
  completed_ = started_;
  for (std::size_t page = 0; page < wanted_.size(); ++page) {
    // Accept even an empty label, so that an unresolved name cannot keep the job open for ever.
    const TextSlot& text = merged[page].text;
    if (wanted_[page] == 0) continue;
    labels.try_emplace(wanted_[page], Label{text.kind, text.bar, {text.bytes.data(), text.length}});
  }
  wanted_.clear();
  for (const Record& page : merged) wanted_.push_back(page.wanted);
  if (merged[0].counts.closed == ranks_) ++closed_rounds_;
  over_ = merged[0].counts.pending == 0;
  // All ranks are now waiting for the rounds, so a large message holds nobody up.
  if (may_be_last() && has_backlog()) pages_ = std::min(2 * pages_, most_pages_);
  for_each_part([&]<class Part>() { absorb_group<Part>(merged, labels, time); });
}

void Rounds::relate_to_rounds(Update& update) const {
  for_each_part([&]<class Part>() {
    const auto& shares = groups_.of<Part>().shares;
    EntryUpdates<Part>& entries = update.entries.of<Part>();
    for (auto& [key, entry] : entries) {
      entry.now.round = started_;
      if (const auto found = shares.find(key); found != shares.end()) entry.before = found->second;
    }
    std::erase_if(entries, [&](const auto& entry) {
      const auto has_arrived = [&](const Share<Part>& share) {
        return share.stamp == entry.second.now.stamp && share.round < completed_;
      };
      return entry.first != job_key && std::ranges::any_of(entry.second.before, has_arrived);
    });
  });
}

bool Rounds::has_backlog() const {
  bool backlog = std::ranges::any_of(wanted_, [](Key key) { return key != 0; });
  for_each_part(
      [&]<class Part>() { backlog = backlog || groups_.of<Part>().scheduler.has_backlog(); });
  return backlog;
}

std::size_t Rounds::turns() const { return groups_.of<BarRecord>().scheduler.turns(); }

}  // namespace rankbar::detail
