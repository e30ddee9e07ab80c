#include "cli/target.hpp"

#include <fmt/format.h>

#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/format.hpp"
#include "os/thread.hpp"
#include "output/output.hpp"
#include "runs/folders.hpp"
#include "settings/config.hpp"
#include "status/overview.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {

namespace fs = std::filesystem;
using namespace detail;

fs::path shared_directory() {
  const auto root = root_folder(configure({}, variable).dir, variable);
  if (!root)
    throw std::runtime_error("HOME is not set; set RANKBAR_DIR to the folder that the job uses");
  return *root;
}

namespace {

std::optional<Status> read_target(const std::string& target, std::vector<Run>& runs,
                                  Problems& problems) {
  std::error_code ignored;
  const auto file = [&] {
    return read_status_file(target, time_in(fs::absolute(target).parent_path()), true).status;
  };
  const bool is_file = fs::exists(target, ignored) && !fs::is_directory(target, ignored);
  if (is_file && target.find('/') != std::string::npos) return file();

  const fs::path root = shared_directory();
  const double now = time_in(root);
  runs = read_runs(job_folder(root, target), now, problems);
  if (!runs.empty()) return overview_of(runs);
  if (is_file) return file();

  const std::size_t split = target.rfind('_');
  if (split == std::string::npos) return std::nullopt;
  runs = read_runs(job_folder(root, target.substr(0, split)), now, problems,
                   std::atoll(&target[split + 1]));
  std::erase_if(runs, [&](const Run& run) {
    return !run.status.task || std::to_string(run.status.task->id) != target.substr(split + 1);
  });
  return runs.empty() ? std::nullopt : std::optional(side_by_side(runs));
}

}  // namespace

void tell(const Problems& problems, Problems& told) {
  for (const std::string& problem : problems) {
    if (told.insert(problem).second) fmt::print(stderr, "rankbar: {}\n", printable(problem));
  }
}

std::optional<Status> Target::read(double timeout) {
  Wakeup nap;
  for (const Stopwatch waited{};; nap.sleep(std::max(0.1, waited.seconds() / 10))) {
    try {
      Problems problems;
      auto status = read_target(name_, runs_, problems);
      tell(problems, told_);
      return status;
    } catch (const TransientError& error) {
      if (waited.seconds() > timeout) throw;
      if (waited.seconds() > 3) tell({error.what() + std::string("; trying again")}, told_);
    }
  }
}

Status Target::read_or_throw() {
  constexpr double timeout = 5;
  auto status = read(timeout);
  if (!status || is_last(*status)) status = read(timeout);  // one read may miss a file
  if (!status) throw_not_found();
  return *std::move(status);
}

void Target::throw_not_found() const {
  throw std::runtime_error(format_text(
      R"("{}" is neither a status file nor a job that has reported in "{}"; it may not have started, or may use another RANKBAR_DIR)",
      name_, shared_directory().native()));
}

}  // namespace rankbar::cli
