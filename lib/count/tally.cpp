#include "count/tally.hpp"

#include <bit>

namespace rankbar::detail {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;
constexpr std::size_t longest_probe = 8;

constinit Cells unowned_cells{};

/// A thread may take back what another added, so cells are signed. One that is far below zero has
/// overflowed, by small additions to the largest count.
Count count_in_cell(const std::atomic<std::uint64_t>& cell) noexcept {
  const auto count = static_cast<Count>(cell.load(relaxed));
  return count < -(max_count - max_count / 4) ? max_count : count;
}

}  // namespace

std::uint64_t what_fits(const std::atomic<std::uint64_t>& cell, std::int64_t count) noexcept {
  return static_cast<std::uint64_t>(
      std::min(count, max_count - std::max<Count>(0, count_in_cell(cell))));
}

double clamp_to_safe_range(double number) noexcept {
  if (is_moderate(number)) return number;
  const auto bits = std::bit_cast<std::uint64_t>(number);
  if (!is_finite(number) || (bits >> 52 & 0x7FF) < 1023) return 0;
  return bits >> 63 != 0 ? -0x1p499 : 0x1p499;
}

Cells& no_cells() noexcept { return unowned_cells; }

void add_slowly(Cells& cells, std::int64_t count, double covered) noexcept {
  if (&cells != &unowned_cells) static_cast<Tally&>(cells).add_slowly(count, covered);
}

// A cell is never given back. When a thread ends, the next one that gets its thread pointer goes on
// adding to the same cell, so no hook at thread exit is needed.
Cell* Tally::own_cell(std::uintptr_t thread) noexcept {
  for (std::size_t step = 0; step < longest_probe; ++step) {
    const std::size_t index = (home_of(thread) + step) % size();
    Cell& cell = (*this)[index];
    std::uintptr_t owner = cell.owner.load(relaxed);
    if (owner == 0 && cell.owner.compare_exchange_strong(owner, thread)) {
      used_[index / 64].fetch_or(std::uint64_t{1} << (index % 64));
      return &cell;
    }
    if (owner == thread) return &cell;
  }
  return nullptr;
}

void Tally::add_slowly(std::int64_t count, double covered) noexcept {
  const std::uintptr_t thread = this_thread();
  const bool is_polling_thread = poll_request_ && poll_request_->thread == thread;
  const bool always = is_polling_thread && poll_request_->always.load(relaxed);
  covered = clamp_to_safe_range(covered);
  if (Cell* cell = own_cell(thread)) {
    bump(cell->count, what_fits(cell->count, count));
    bump(cell->covered, covered);
    // May overwrite a poll request; rankbar's thread reissues it.
    if (!always) cell->key.store(thread, relaxed);
  } else {
    shared_.count.fetch_add(what_fits(shared_.count, count), relaxed);
    if (covered != 0) shared_.covered.fetch_add(covered, relaxed);
  }
  if (always || (is_polling_thread && poll_request_->pending.load() &&
                 poll_request_->pending.exchange(false))) {
    poll_request_->work();
  }
}

void Tally::include(const Cell& cell) noexcept {
  if (included_.load() != nullptr) return;
  shared_.count.fetch_sub(cell.count.load());
  shared_.covered.fetch_sub(cell.covered.load());
  included_.store(&cell);
}

void Tally::force_slow_path() noexcept {
  if (!poll_request_) return;
  std::uintptr_t thread = poll_request_->thread;
  (*this)[home_of(thread)].key.compare_exchange_strong(thread, 0);
}

template <class Visit>
void Tally::for_each_used(Visit visit) const {
  if (const Cell* included = included_.load()) visit(*included);
  visit(shared_);
  for (std::size_t word = 0; word < used_.size(); ++word) {
    for (std::uint64_t bits = used_[word].load(relaxed); bits != 0; bits &= bits - 1) {
      visit((*this)[word * 64 + static_cast<std::size_t>(std::countr_zero(bits))]);
    }
  }
}

Count Tally::count() const noexcept {
  Count added = 0;
  Count taken_back = 0;
  for_each_used([&](const Cell& cell) {
    const Count count = count_in_cell(cell.count);
    if (count >= 0) {
      added = saturating_add(added, count);
    } else {
      taken_back = saturating_add(taken_back, -count);
    }
  });
  return std::max<Count>(0, added - taken_back);
}

double Tally::covered() const noexcept {
  double covered = 0;
  for_each_used([&](const Cell& cell) { covered += cell.covered.load(relaxed); });
  return covered;
}

}  // namespace rankbar::detail
