#include "record/record.hpp"

#include "record/sheet.hpp"

namespace rankbar::detail {

void merge(Record& into, const Record& other) noexcept {
  constexpr Merging op;
  op.counts(into.counts, other.counts);
  op.peaks(into.wanted, other.wanted);
  op.peaks(into.text, other.text);
  for_each_part([&]<class Part>() {
    auto& lane = lane_of<Part>(into);
    const auto& others = lane_of<Part>(other);
    for (std::size_t i = 0; i < lane.slots.size(); ++i) merge(lane.slots[i], others.slots[i]);
    op.peaks(lane.nominees, others.nominees);
  });
}

}  // namespace rankbar::detail
