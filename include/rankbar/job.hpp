#pragma once

#include <memory>
#include <string_view>

#include "rankbar/api.hpp"
#include "rankbar/bar.hpp"
#include "rankbar/options.hpp"
#include "rankbar/phase.hpp"
#include "rankbar/settings.hpp"
#include "rankbar/status.hpp"

namespace rankbar {

namespace detail {
class Engine;
}

/// This rank's membership of a job. Any thread may call it. Only `close` is collective.
class RANKBAR_API Job {
 public:
  /// Joins the processes that torchrun, mpirun or srun started, through a shared directory and with
  /// no MPI. A lone process is a job of one. Not collective. See docs/library.md.
  [[nodiscard]] static Job from_environment(const Settings& settings = {});

  /// A job that does nothing.
  Job() noexcept;
  Job(Job&& other) noexcept;
  Job& operator=(Job&& other) noexcept;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Never waits for another rank. A job that was not closed is closed inside MPI_Finalize
  /// or, if it has no MPI, when the process exits.
  ~Job();

  /// Opens the next pass of the bar with this name, and finishes the last one if it is still open.
  /// If another thread is still working in that pass, this call joins that pass instead. If a limit
  /// is exceeded, it warns once and returns a Bar that does nothing.
  [[nodiscard]] Bar bar(std::string_view name, const BarOptions& options = {}) const noexcept;

  /// Marks what this rank is doing, so that an alert can say which rank is slow or stuck, and
  /// where. Phases nest.
  [[nodiscard]] Phase phase(std::string_view name) const noexcept;

  /// After `close` the counts are exact. Only rank 0 has the alerts and `time_left`. In a job made
  /// by `from_environment`, only rank 0 has the other ranks' counts.
  [[nodiscard]] Status status() const;

  /// Below MPI_THREAD_MULTIPLE, does the exchange that is due. Call it only where an MPI call is
  /// allowed. It never waits for another rank.
  void poll() const noexcept;

  /// Makes `should_stop` turn true on all ranks. It may be called from a signal handler.
  void request_stop() const noexcept;

  /// Finishes open bars, waits until every rank has closed, and prints the summary.
  void close() noexcept;

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::Engine> engine_;
};

}  // namespace rankbar
