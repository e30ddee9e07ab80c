#include "record/record.hpp"

#include "os/thread_state.hpp"
#include "record/combining.hpp"

namespace rankbar::detail {

void merge(Record& into, const Record& other) noexcept {
  const ThreadStateGuard guard;
  constexpr Merging op;
  combine_record(into, other, op, [](auto& part, const auto& others) { merge(part, others); });
}

}  // namespace rankbar::detail
