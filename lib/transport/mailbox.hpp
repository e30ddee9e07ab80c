#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/letter.hpp"

namespace rankbar::detail {

struct Delivery {
  Letter letter;
  /// Seconds since it was written. Unknown for one that has come since the last `collect`.
  std::optional<double> age;
};

struct Post {
  std::vector<Delivery> deliveries;
  std::vector<std::string> problems;  // a sentence for each thing that was passed over
  bool afresh = false;                // the letters of earlier calls were another run's
};

/// A place where each rank overwrites its own letter, and anyone can read them all. Calls may block
/// for good, so they get a thread of their own. They throw std::runtime_error.
class Mailbox {
 public:
  virtual ~Mailbox() = default;
  virtual void put(const Letter& letter) = 0;
  /// The letters that have changed since the last call.
  virtual Post collect() = 0;
};

}  // namespace rankbar::detail
