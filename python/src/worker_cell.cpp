#include "worker_cell.hpp"

#include <fcntl.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <pthread.h>

#include <map>
#include <system_error>

#include "bindings.hpp"
#include "count/tally.hpp"
#include "os/format.hpp"
#include "os/shared_memory.hpp"
#include "os/thread_state.hpp"
#include "text/wording.hpp"

namespace rankbar::python {
namespace {

using detail::Cell;

/// Only the pages that are used take memory.
constexpr std::uint32_t most_cells = 65536;
constexpr std::size_t cells_bytes = most_cells * sizeof(Cell);

/// The cells that this process has made or opened, by address. They are never unmapped.
std::map<std::string, Cell*>& mapped_cells() {
  static auto& cells = *new std::map<std::string, Cell*>;
  return cells;
}

struct OwnCells {
  detail::SharedMemory memory{"rankbar-workers-", cells_bytes};
  unsigned made_after_forks = forks;
  std::uint32_t used = 1;  // the first is for the warning
};

OwnCells& own_cells() {
  static OwnCells* own = nullptr;  // a forked child leaves its parent's as they are
  if (own == nullptr || own->made_after_forks != forks) {
    own = new OwnCells;
    mapped_cells()[own->memory.address()] = static_cast<Cell*>(own->memory.data());
  }
  return *own;
}

/// A worker has no Job to write through.
void warn_from_worker(const std::string& text) noexcept try {
  const detail::ThreadStateGuard guard;
  detail::write_all(STDERR_FILENO, detail::format_text("rankbar: {}\n", detail::printable(text)));
} catch (const std::exception&) {
  // There is nowhere else to say it.
}

}  // namespace

WorkerCell WorkerCell::make() {
  OwnCells& own = own_cells();
  if (own.used == most_cells) {
    throw std::system_error(std::make_error_code(std::errc::no_buffer_space),
                            detail::format_text("a process shares at most {} counts", most_cells));
  }
  return {own.memory.address(), own.used++};
}

WorkerCell WorkerCell::for_warning() { return {own_cells().memory.address(), 0}; }

Cell* WorkerCell::find() noexcept try {
  if (!found_) {
    const auto [cells, is_new] = mapped_cells().try_emplace(address_);
    if (is_new) cells->second = static_cast<Cell*>(detail::map_shared(address_, cells_bytes));
    found_ = cells->second != nullptr && index_ < most_cells ? cells->second + index_ : nullptr;
  }
  return *found_;
} catch (const std::bad_alloc&) {
  return nullptr;
}

bool WorkerCell::add(std::int64_t count, double amount) noexcept {
  Cell* cell = find();
  if (cell == nullptr) return false;
  cell->count.fetch_add(static_cast<std::uint64_t>(count), std::memory_order_relaxed);
  amount = detail::clamp_to_safe_range(amount);
  if (amount != 0) cell->covered.fetch_add(amount, std::memory_order_relaxed);
  return true;
}

void WorkerLink::add(std::int64_t count, double amount) noexcept {
  if (!cell || (count == 0 && amount == 0)) return;
  if (is_shared) {
    static bool has_warned = false;
    if (cell->add(count, amount) || std::exchange(has_warned, true)) return;
    warn_from_worker(
        detail::format_text(R"(this process's counts on the bar "{}" are lost: the rank that )"
                            "opened it has ended, or is on another host or in another container",
                            bar));
    return;
  }
  Cell* warned = cell->find();
  if (warned == nullptr || warned->count.load() != 0 || warned->count.exchange(1) != 0) return;
  warn_from_worker(
      detail::format_text(R"(a worker process counts on its parent's bar "{}", and those )"
                          "counts are lost; open the bar with shared=True",
                          bar));
}

void bind_worker_cells(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
  // Python has os.memfd_create only if it was built against a recent glibc.
  module.def("memory_file", [](const std::string& name, std::size_t bytes) {
    return fcntl(detail::make_memory_file(name, bytes).descriptor(), F_DUPFD_CLOEXEC,
                 STDERR_FILENO + 1);
  });
  nb::class_<WorkerCell>(module, "WorkerCell")
      .def(nb::init<std::string, std::uint32_t>())
      .def_static("make", WorkerCell::make)
      .def_static("for_warning", WorkerCell::for_warning)
      .def("add", &WorkerCell::add)
      .def("read",
           [](WorkerCell& self) -> std::pair<std::int64_t, double> {
             const Cell* cell = self.find();
             if (cell == nullptr) return {};
             return {static_cast<std::int64_t>(cell->count.load()), cell->covered.load()};
           })
      .def("__reduce__", [](const WorkerCell& self) {
        return nb::make_tuple(nb::type<WorkerCell>(), nb::make_tuple(self.address(), self.index()));
      });
}

}  // namespace rankbar::python
