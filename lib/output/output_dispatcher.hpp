#pragma once

#include <memory>
#include <vector>

#include "output/console.hpp"
#include "output/output.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// Hands each Status to the outputs, each on its own thread.
class OutputDispatcher {
 public:
  explicit OutputDispatcher(std::shared_ptr<Console> console) : console_(std::move(console)) {}

  /// The screen and the files that the settings ask for.
  void add_configured(const Config& config);
  void add(std::unique_ptr<Output> output);
  std::size_t size() const { return outputs_.size(); }
  void keep_first(std::size_t count) { outputs_.resize(count); }

  /// Never waits. An output that is behind skips to the newest Status.
  void show(Status status, void (Output::*call)(const Status&) = &Output::show);
  /// Waits for the outputs and the warnings, but not for a write that takes over `timeout`
  /// seconds.
  void drain(double timeout) noexcept;
  /// Lets the outputs' threads end.
  void clear() { outputs_.clear(); }

 private:
  struct OutputThread {
    std::shared_ptr<Output> output;
    std::shared_ptr<Worker> worker;
  };

  std::shared_ptr<Console> console_;
  std::vector<OutputThread> outputs_;
};

}  // namespace rankbar::detail
