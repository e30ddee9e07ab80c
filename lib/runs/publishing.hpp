#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "launch/launch.hpp"
#include "output/output.hpp"
#include "runs/folders.hpp"
#include "runs/run_folder.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// The job's folder in the shared directory, if there is any place for one.
std::optional<std::filesystem::path> job_folder_of(const Config& config, const Launch& launch);

/// The name of a run's folder. That of an array's task says which task it is.
std::string run_name_for(const Launch& launch, const std::string& name);

/// Whether the user counts on the directory, and is told if it cannot be written. Every job uses
/// it, but many containers have no home to write to.
bool expects_directory(const Config& config, const Launch& launch);

/// Time between writes of the published Status. All tasks of an array may be running at once.
double publishing_period(const Config& config, const Launch& launch, double elapsed);

/// Writes Status and its history into the run's folder, and clears old jobs away.
std::unique_ptr<Output> publisher(std::shared_ptr<RunFolder> folder, bool says_errors);

/// Writes the Status of a rank 1 that stands in for a silent rank 0, and removes it once that is
/// over.
std::unique_ptr<Output> stand_in_publisher(const std::shared_ptr<RunFolder>& folder);

}  // namespace rankbar::detail
