#pragma once

#include <string>

#include "logs/progress_reader.hpp"
#include "rankbar/job.hpp"

namespace rankbar::cli {

/// Keeps a bar at the Progress that a program has printed.
class PrintedBar {
 public:
  PrintedBar(const Job& job, Work work) : job_(job), work_(work) {}

  /// Opens the bar, or its next pass, if need be.
  void show(const Progress& progress, const std::string& name, const std::string& unit);
  /// `reached_end` says that the last position stands for the end.
  void end(State state, bool reached_end) const;
  const Bar& bar() const { return bar_; }

 private:
  const Job& job_;
  const Work work_;
  std::string name_;
  Bar bar_;
  Gauge time_;
  std::optional<Progress> shown_;
  std::int64_t initial_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace rankbar::cli
