#include "transport/rounds.hpp"

#include <algorithm>

namespace rankbar::detail {
namespace {

TextSlot text_of(Key key, const Label& label) {
  TextSlot slot{key, label.bar, label.kind, static_cast<std::uint8_t>(label.text.size())};
  std::ranges::copy(label.text, slot.bytes.begin());
  return slot;
}

}  // namespace

/// Returns whether this rank has news that no completed round has carried.
template <class Part>
bool Rounds::fill_lane(Pages& pages, const Sheet& own, bool remember) {
  LaneState<Part>& state = lanes_.of<Part>();
  const auto nominate = [&](Key key) {
    auto& nominees = lane_of<Part>(pages[key % pages.size()]).nominees;
    Key& nominee = nominees[key / pages.size() % nominees.size()];
    if (state.rota.needs_nomination(key)) nominee = std::max(nominee, key);
  };

  bool news = false;
  for (const auto& [key, entry] : own.of<Part>()) {
    const auto told = state.shares.find(key);
    const std::uint64_t told_stamp = told == state.shares.end() ? 0 : told->second.back().stamp;
    if (entry.stamp == told_stamp || state.rota.refuses(key)) continue;
    news = true;
    nominate(key);
  }

  const std::vector<Key>& plan = state.rota.plan();
  for (std::size_t i = 0; i < plan.size(); ++i) {
    Part& slot = lane_of<Part>(pages[i / state.slots]).slots[i % state.slots];
    slot = share_in<Part>(own, plan[i]);
    const auto entry = own.of<Part>().find(plan[i]);
    if (!remember || (entry == own.of<Part>().end() && !closed_)) continue;
    // Rank 0 is at most one round behind this rank.
    std::vector<Share<Part>>& shares = state.shares[plan[i]];
    while (shares.size() > 1 && shares[1].round < completed_) shares.erase(shares.begin());
    shares.push_back({started_, entry == own.of<Part>().end() ? 0 : entry->second.stamp, slot});
  }

  if constexpr (std::is_same_v<Part, BarRecord>) {
    for (const Key key : plan) excused_.erase(key);
    for (const Key key : excused_) nominate(key);
  }
  return news;
}

Pages Rounds::fill(const Sheet& own, const Labels& labels, bool needs_more) {
  ++started_;
  if (!closed_ && job_in(own).counts.closed > 0) {
    closed_ = true;
    for (const auto& [key, entry] : merged_.of<BarRecord>()) {
      const BarRecord& bar = entry.value;
      const BarRecord& mine = value_in<BarRecord>(own, key);
      if (mine.latest.counts.opened == 0 || mine.pass < bar.pass) excused_.insert(key);
    }
  }
  if (all_closed()) excused_.clear();  // that settles every bar
  return compose(own, labels, needs_more, true);
}

// Only the first Record of a round counts as told, so what is newer is told again.
Pages Rounds::refill(const Sheet& own, const Labels& labels) {
  return compose(own, labels, false, false);
}

Record Rounds::known_passes() const {
  Record record;
  for_each_part([&]<class Part>() {
    if constexpr (HasPass<Part>) {
      const std::vector<Key>& plan = lanes_.of<Part>().rota.plan();
      for (std::size_t i = 0; i < plan.size(); ++i) {
        lane_of<Part>(record).slots[i].pass = value_in<Part>(merged_, plan[i]).pass;
      }
    }
  });
  return record;
}

Pages Rounds::compose(const Sheet& own, const Labels& labels, bool needs_more, bool remember) {
  Pages pages(pages_);
  bool pending = needs_more || !may_be_last();
  for_each_part([&]<class Part>() { pending = fill_lane<Part>(pages, own, remember) || pending; });
  for (std::size_t page = 0; page < wanted_.size(); ++page) {
    const auto label = labels.find(wanted_[page]);
    if (label != labels.end()) pages[page].text = text_of(label->first, label->second);
  }
  std::erase_if(nameless_, [&](Key key) { return labels.contains(key); });
  for (const Key key : nameless_) {
    const bool on_its_way = !wanted_.empty() && wanted_[key % wanted_.size()] == key;
    if (!on_its_way) pages[key % pages_].wanted = key;
  }
  pages[0].counts = {.closed = closed_ ? 1 : 0, .pending = pending || !nameless_.empty() ? 1 : 0};
  return pages;
}

template <class Part>
void Rounds::absorb_lane(const Pages& pages, const Labels& labels, double time) {
  constexpr std::size_t slots = LaneState<Part>::slots;
  Rota& rota = lanes_.of<Part>().rota;
  std::vector<bool> running;
  for (const Key key : rota.plan()) {
    const Part& value = lane_of<Part>(pages[running.size() / slots]).slots[running.size() % slots];
    running.push_back(is_running(value));
    merged_.of<Part>()[key] = {value, started_, time};
    for (const Key name : names_in(key, value)) {
      if (name != 0 && !labels.contains(name)) nameless_.insert(name);
    }
  }
  std::vector<Key> nominees;
  for (const Record& page : pages) {
    std::ranges::copy(lane_of<Part>(page).nominees, std::back_inserter(nominees));
  }
  rota.advance(running, nominees, slots * pages_);
}

void Rounds::absorb(const Pages& merged, Labels& labels, double time) {
  completed_ = started_;
  for (std::size_t page = 0; page < wanted_.size(); ++page) {
    // Taking even an empty answer means that no name can hold the job open for good.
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
  for_each_part([&]<class Part>() { absorb_lane<Part>(merged, labels, time); });
}

bool Rounds::has_backlog() const {
  bool backlog = std::ranges::any_of(wanted_, [](Key key) { return key != 0; });
  for_each_part([&]<class Part>() { backlog = backlog || lanes_.of<Part>().rota.has_backlog(); });
  return backlog;
}

std::size_t Rounds::turns() const { return lanes_.of<BarRecord>().rota.turns(); }

}  // namespace rankbar::detail
