// One file in a run's folder holds the last updates that the link could not carry: those of ranks
// that ended while there was no rank 0 to hear them, and what rank 0 knew if it ended before some
// rank.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "record/update.hpp"

namespace rankbar::detail {

struct LastUpdates {
  std::vector<Update> of_ranks;
  std::vector<Update> of_rank_0;  // empty unless it has ended
  int ranks = 0;                  // of the job
  std::size_t bytes_read = 0;
  std::string problem;  // with a part that was passed over
};

/// Throws std::system_error.
void add_last_updates(const std::filesystem::path& run, int ranks,
                      const std::vector<Update>& updates);

/// From that offset on. Throws TransientError if the file is there and cannot be read just now.
LastUpdates read_last_updates(const std::filesystem::path& run, std::size_t offset = 0);

}  // namespace rankbar::detail
