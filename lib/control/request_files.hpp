// The command and rank 0 talk through two files in the run's folder, since a login node often
// cannot reach the compute nodes. All calls may block, and throw std::runtime_error.

#pragma once

#include <filesystem>
#include <optional>

#include "control/requests.hpp"
#include "os/file.hpp"

namespace rankbar::detail {

/// The `value` of a first answer, which says only that a survey has begun.
inline constexpr std::int64_t answer_follows = -1;

void write_request(const std::filesystem::path& run, const Question& question);
/// Nothing unless this user has written one.
std::optional<Question> read_own_request(const std::filesystem::path& run);

void write_answer(const std::filesystem::path& run, const Answer& answer);
/// Nothing if there is none that can be read, or if it is still `seen`.
std::optional<Answer> read_new_answer(const std::filesystem::path& run, FileVersion& seen);

}  // namespace rankbar::detail
