#pragma once

#include <cstdint>
#include <vector>

#include "rankbar/phase.hpp"

namespace rankbar::python {

/// Marks the rank as in a phase. Unlike C++ scopes, Python's iterators and generators end in any
/// order, so a thread's marks form a list, whose last entry sets the phase. The GIL guards it.
class Mark {
 public:
  Mark() = default;
  Mark(const Mark&) = delete;
  Mark& operator=(const Mark&) = delete;
  ~Mark() { leave(); }

  void enter(std::uint32_t phase);
  void leave();

  /// Between these two calls the phase is "fetch", wherever in the list this mark is.
  void begin_fetch() {
    if (list_ == nullptr) return;
    ++list_->fetches;
    list_->cell->store(detail::fetch_phase, std::memory_order_relaxed);
  }
  void end_fetch() {
    if (list_ == nullptr) return;
    --list_->fetches;
    list_->show();
  }

 private:
  struct List {
    void show() const {
      const std::uint32_t last = marks.back()->phase_;
      cell->store(fetches > 0 && last == detail::body_phase ? detail::fetch_phase : last,
                  std::memory_order_relaxed);
    }

    detail::PhaseCell* cell = nullptr;
    std::vector<Mark*> marks;
    int fetches = 0;
  };

  List* list_ = nullptr;
  std::uint32_t phase_ = detail::no_phase;
};

}  // namespace rankbar::python
