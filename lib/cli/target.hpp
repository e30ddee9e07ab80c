#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "runs/read_runs.hpp"

namespace rankbar::cli {

using detail::Problems;
using detail::Run;

/// The shared directory. Throws std::runtime_error if there is no telling where it is.
std::filesystem::path shared_directory();

/// Reads a job by its id, an array task such as 812_3, or a status file, again and again.
class Target {
 public:
  explicit Target(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  /// Nothing if nothing has been published under that name. Each problem is told once, on standard
  /// error. A read that fails is tried again for `timeout` seconds. Throws std::runtime_error
  /// after that, and for a status file that cannot be used.
  std::optional<Status> read(double timeout);
  /// As `read`, for a command that reads only once. Also throws if nothing has been published.
  Status read_or_throw();
  /// The runs that the last `read` found in the shared directory.
  const std::vector<Run>& runs() const { return runs_; }
  [[noreturn]] void throw_not_found() const;

 private:
  std::string name_;
  Problems told_;
  std::vector<Run> runs_;
};

/// Prints the problems that are not yet in `told`.
void tell(const Problems& problems, Problems& told);

}  // namespace rankbar::cli
