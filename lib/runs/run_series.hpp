#pragma once

#include <filesystem>
#include <optional>

#include "link/invitation.hpp"

namespace rankbar::detail {

/// The runs STEM.1, STEM.2 and so on, in which ranks that have had no handshake meet: each rank's
/// nth Job joins the others' nth. Rank 0 takes a run by creating its invitation file, and marks
/// that file when it ends. Calls may block, and throw std::runtime_error.
class RunSeries {
 public:
  /// Seconds after its last write for which the run of an earlier launch may still gain a rank.
  static constexpr double open_for = 120;

  /// Unless `is_one_launch`, earlier launches have had the same stem.
  RunSeries(std::filesystem::path stem, bool is_one_launch)
      : stem_(std::move(stem)), is_one_launch_(is_one_launch) {}

  std::filesystem::path run(int number) const;

  /// The run after the last one that the files show to be closed to this rank. A run whose rank 0
  /// is listening may have this rank already, but only that rank 0 can tell.
  int first_open_to(int rank) const;
  /// `now` is from `time_in_files`.
  bool is_closed_to(int rank, int number, double now) const;
  /// The present by the clock that stamps the files.
  double time_in_files() const;
  /// For rank 0.
  std::filesystem::path take_next_run() const;

  /// Nothing unless rank 0 has posted it, and has not ended.
  static std::optional<Invitation> invitation_in(const std::filesystem::path& run);
  static void post(const std::filesystem::path& run, const Invitation& invitation);
  static void take_down(const std::filesystem::path& run);
  static bool has_rank_0(const std::filesystem::path& run);
  /// Whether nothing has been written there since this process began.
  static bool is_older_than_this_process(const std::filesystem::path& run, double now);

 private:
  std::filesystem::path stem_;
  bool is_one_launch_;
};

}  // namespace rankbar::detail
