#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "output/output.hpp"

namespace rankbar::detail {

/// Each of these writes at its own pace, and at once when an alert comes or goes or the job ends.
/// `setting` names the file in an error message.

/// The latest Status as JSON, replaced atomically at most every `period` seconds.
std::unique_ptr<Output> status_file(std::string setting, std::filesystem::path path, double period);

/// Status appended as JSON Lines: each second at first, then 300 times over the job's age.
std::unique_ptr<Output> history_file(std::string setting, std::filesystem::path path);

}  // namespace rankbar::detail
