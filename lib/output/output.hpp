#pragma once

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// One way of showing Status. Each has a thread of its own, so it may block. It is handed every
/// Status that it can keep up with, and always the last.
class Output {
 public:
  virtual ~Output() = default;
  /// Throws std::runtime_error, with a message for the user, when it cannot write.
  virtual void show(const Status& status) = 0;
};

inline bool has_ended(State state) {
  return state == State::done || state == State::failed || state == State::stopped;
}
/// No Status follows this one.
inline bool is_last(const Status& status) {
  return has_ended(status.state) || status.state == State::stale;
}

/// Whether the job is over without being done. An alert that ends with it has not cleared.
inline bool is_cut_off(const Status& status) {
  return is_last(status) && status.state != State::done;
}

}  // namespace rankbar::detail
