#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "output/output.hpp"

namespace rankbar::detail {

/// Calls `write` every `period` seconds, and at once when an alert comes or goes or the job ends.
/// `setting` names the path in an error message.
std::unique_ptr<Output> file_output(
    std::string setting, std::filesystem::path path, std::function<double(const Status&)> period,
    std::function<void(const std::filesystem::path&, const Status&)> write);

/// The latest Status as JSON, replaced atomically.
std::unique_ptr<Output> status_file(std::filesystem::path path, double period);

/// Status appended as JSON Lines, every second or every 1/300 of the job's age if that is longer.
std::unique_ptr<Output> history_file(std::filesystem::path path);

/// A textfile for node_exporter, replaced atomically.
std::unique_ptr<Output> prometheus_file(std::filesystem::path path);

}  // namespace rankbar::detail
