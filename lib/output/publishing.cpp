#include "output/publishing.hpp"

#include <algorithm>

#include "output/file_output.hpp"
#include "output/kept_history.hpp"
#include "system/replace_file.hpp"

namespace rankbar::detail {

std::optional<std::filesystem::path> job_folder_of(const Config& config, const Launch& launch) {
  const auto root = root_folder(config.dir, variable);
  return root ? std::optional(job_folder(*root, config.job.value_or(launch.job))) : std::nullopt;
}

bool wants_publishing(const Config& config, const Launch& launch) {
  return launch.scheduler != nullptr || config.dir || config.job;
}

double publishing_period(const Config& config, const Launch& launch, double elapsed) {
  const double crowd =
      launch.task ? std::min(static_cast<double>(launch.task->tasks) / 50, 60.0) : 0;
  return std::max({3 * config.interval(), std::min(elapsed / 60, 10.0), crowd});
}

std::unique_ptr<Output> publisher(std::shared_ptr<RunFolder> folder) {
  const std::filesystem::path root = folder->root();
  return file_output(
      "RANKBAR_DIR", root, [](const Status& status) { return status.period; },
      [folder = std::move(folder), history = KeptHistory(), cleared = false](
          const std::filesystem::path& /*root*/, const Status& status) mutable {
        const std::filesystem::path run = folder->path();
        replace_private_file(run / status_name, to_json(status) + "\n");
        history.add(run / history_name, status);
        if (!std::exchange(cleared, true)) clear_old_jobs(folder->root());
      });
}

}  // namespace rankbar::detail
