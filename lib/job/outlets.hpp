#pragma once

#include <memory>
#include <vector>

#include "job/config.hpp"
#include "job/console.hpp"
#include "output/output.hpp"

namespace rankbar::detail {

/// Hands each Status to the outputs, each on its own thread.
class Outlets {
 public:
  explicit Outlets(std::shared_ptr<Console> console) : console_(std::move(console)) {}

  /// The screen and the files that the settings ask for.
  void add_configured(const Config& config);
  void add(std::unique_ptr<Output> output);
  bool empty() const { return outlets_.empty(); }

  /// Never waits. An output that is behind skips to the newest Status.
  void show(Status status);
  /// Waits for the outputs and the warnings, but not for a write that takes over `patience`
  /// seconds.
  void drain(double patience) noexcept;
  /// Lets the outputs' threads end.
  void clear() { outlets_.clear(); }

 private:
  struct Outlet {
    std::shared_ptr<Output> output;
    std::shared_ptr<Worker> worker;
  };

  std::shared_ptr<Console> console_;
  std::vector<Outlet> outlets_;
};

}  // namespace rankbar::detail
