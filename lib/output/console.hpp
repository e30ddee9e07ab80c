#pragma once

#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "os/worker.hpp"
#include "output/screen.hpp"

namespace rankbar::detail {

/// A Job's standard error. All writes go through one thread, so a full pipe holds up nothing else.
class Console {
 public:
  explicit Console(std::string job_name) : job_name_(std::move(job_name)) {}

  /// Only the first warning on each topic is shown. `text` may hold any bytes.
  void warn(std::string_view topic, const std::string& text) noexcept;

  /// For an exception that leaves the job running.
  void warn_of_fault(const std::exception& error) noexcept;
  /// Says what becomes of a rank that cannot start a thread.
  void warn_of_no_thread(int rank) noexcept;

  const StderrInfo& stderr_info() const { return stderr_info_; }
  Worker& worker() { return worker_; }

 private:
  const std::string job_name_;
  const StderrInfo stderr_info_ = StderrInfo::from_environment();
  Worker worker_;
  std::mutex mutex_;
  std::set<std::string, std::less<>> topics_;
};

}  // namespace rankbar::detail
