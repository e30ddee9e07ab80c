#include "runs/publishing.hpp"

#include <unistd.h>
#include <algorithm>
#include <utility>

#include "os/file.hpp"
#include "os/replace_file.hpp"
#include "output/file_output.hpp"
#include "runs/archive.hpp"
#include "runs/kept_history.hpp"

namespace rankbar::detail {
namespace {

class Publisher : public Output {
 public:
  Publisher(std::shared_ptr<RunFolder> folder, bool says_errors)
      : folder_(std::move(folder)),
        says_errors_(says_errors),
        file_(file_output(
            "RANKBAR_DIR", folder_->root(), [](const Status& status) { return status.period; },
            [this](const std::filesystem::path& /*root*/, const Status& status) {
              write(status);
            })) {}

  void show(const Status& status) override try {
    file_->show(status);
  } catch (const std::runtime_error&) {
    if (says_errors_) throw;
  }

  void hand_over(const Status& status) override {
    if (!status.bars.empty()) return show(status);
    if (has_written_) remove_run(folder_->known_path());
  }

 private:
  void write(const Status& status) {
    const std::filesystem::path run = folder_->path();
    replace_private_file(run / status_name, to_json(status) + "\n");
    history_.add(run / history_name, status);
    // A job that a task has submitted inherits its variables, and so began in the array's folder.
    const std::filesystem::path job = job_folder(folder_->root(), status.job);
    if (job != run.parent_path() && !status.allocation.empty() &&
        !std::exchange(is_linked_, true)) {
      make_private_folders(job);
      std::filesystem::create_directory_symlink(run, job / fresh_run_name());
    }
    if (is_last(status)) archive_own_run(run, status);
    if (std::exchange(has_written_, true)) return;
    clear_old_jobs(folder_->root());
    archive_other_runs(run.parent_path(), status);
  }

  const std::shared_ptr<RunFolder> folder_;
  const bool says_errors_;
  const std::unique_ptr<Output> file_;
  KeptHistory history_;
  bool has_written_ = false;
  bool is_linked_ = false;
};

}  // namespace

std::optional<std::filesystem::path> job_folder_of(const Config& config, const Launch& launch) {
  const auto root = root_folder(config.dir, variable);
  return root ? std::optional(job_folder(*root, config.job.value_or(launch.job))) : std::nullopt;
}

std::string run_name_for(const Launch& launch, const std::string& name) {
  return launch.task ? task_prefix(launch.task->id) + name : name;
}

bool expects_directory(const Config& config, const Launch& launch) {
  return launch.scheduler != nullptr || config.dir || config.job;
}

double publishing_period(const Config& config, const Launch& launch, double elapsed) {
  const double crowd =
      launch.task ? std::min(static_cast<double>(launch.task->tasks) / 50, 60.0) : 0;
  return std::max({3 * config.interval(), std::min(elapsed / 60, 10.0), crowd});
}

std::unique_ptr<Output> publisher(std::shared_ptr<RunFolder> folder, bool says_errors) {
  return std::make_unique<Publisher>(std::move(folder), says_errors);
}

std::unique_ptr<Output> stand_in_publisher(const std::shared_ptr<RunFolder>& folder) {
  const auto write = [folder](const std::filesystem::path& /*root*/, const Status& status) {
    // This host may not see rank 0's folder. Then nobody would read the file.
    const std::filesystem::path run = folder->known_path();
    if (!is_own_folder(run)) return;
    if (status.alerts.empty()) {
      unlink((run / stand_in_name).c_str());
    } else {
      replace_private_file(run / stand_in_name, to_json(status) + "\n");
    }
  };
  return file_output(
      "RANKBAR_DIR", folder->root(), [](const Status& status) { return status.period; }, write);
}

}  // namespace rankbar::detail
