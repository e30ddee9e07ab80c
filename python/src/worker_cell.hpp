#pragma once

// Counts that a rank's worker processes make, in memory that they share with the rank.

#include <cstdint>
#include <optional>
#include <string>

#include "rankbar/detail/cells.hpp"

namespace rankbar::python {

/// Rises in the child at every fork, so that a handle can tell that it has been inherited.
inline unsigned forks = 0;

/// A count and an amount that any process of this user on this host can add to. Each addition is
/// atomic and takes no lock, so a process that is killed loses nothing and blocks nobody. The GIL
/// guards the handle.
class WorkerCell {
 public:
  /// A cell at zero that nobody else has. Throws std::system_error.
  static WorkerCell make();
  /// The cell that says whether a worker of this process has warned. Throws std::system_error.
  static WorkerCell for_warning();
  /// The cell that another process's handle has described. Nothing is opened until it is used.
  WorkerCell(std::string memory_address, std::uint32_t index)
      : address_(std::move(memory_address)), index_(index) {}

  const std::string& address() const { return address_; }
  std::uint32_t index() const { return index_; }

  /// Null if the rank is on another host, or has gone.
  detail::Cell* find() noexcept;
  /// Returns false if the cell cannot be reached.
  bool add(std::int64_t count, double amount) noexcept;

 private:
  std::string address_;
  std::uint32_t index_;
  std::optional<detail::Cell*> found_;
};

/// Where a bar or a counter counts once it has been inherited or unpickled.
struct WorkerLink {
  bool is_in_worker() const { return made_after_forks != forks; }
  /// Counts for the rank, or else warns once.
  void add(std::int64_t count, double amount) noexcept;

  unsigned made_after_forks = forks;
  std::optional<WorkerCell> cell;  // for the warning, unless `is_shared`
  bool is_shared = false;
  std::string bar;
};

}  // namespace rankbar::python
