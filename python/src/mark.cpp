#include "mark.hpp"

#include <map>
#include <utility>

#include "count/phases.hpp"

namespace rankbar::python {

void Mark::enter(std::uint32_t phase) {
  static auto& lists = *new std::map<detail::PhaseCell*, List>;  // marks may outlive destructors
  leave();
  detail::PhaseCell* cell = detail::phases::claim();
  if (cell == nullptr) return;
  phase_ = phase;
  List& list = lists[cell];
  list.cell = cell;
  list.marks.push_back(this);
  list_ = &list;
  list.show();
}

void Mark::leave() {
  List* list = std::exchange(list_, nullptr);
  if (list == nullptr) return;
  std::erase(list->marks, this);
  if (list->marks.empty()) return detail::phases::release(*list->cell, detail::no_phase);
  list->show();
}

}  // namespace rankbar::python
