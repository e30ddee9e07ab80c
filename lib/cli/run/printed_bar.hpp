#pragma once

#include <string>

#include "logs/progress_reader.hpp"
#include "rankbar/job.hpp"

namespace rankbar::cli {

/// Keeps a bar at the Progress that a program has printed.
class PrintedBar {
 public:
  PrintedBar(const Job& job, std::string name, BarOptions options)
      : job_(job), name_(std::move(name)), options_(std::move(options)) {}

  /// Opens the bar, or its next pass, if need be.
  void show(const Progress& progress);
  /// `reached_end` says that the last position stands for the end.
  void end(State state, bool reached_end) const;

 private:
  const Job& job_;
  const std::string name_;
  const BarOptions options_;
  Bar bar_;
  Gauge time_;
  std::optional<Progress> shown_;
  std::int64_t initial_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace rankbar::cli
