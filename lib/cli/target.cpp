#include "cli/target.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include "cli/run/run.hpp"
#include "logs/known_programs.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/format.hpp"
#include "os/thread.hpp"
#include "output/output.hpp"
#include "runs/folders.hpp"
#include "settings/config.hpp"
#include "status/array.hpp"
#include "status/overview.hpp"
#include "status/reading.hpp"
#include "status/validity.hpp"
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

bool is_pipe(const fs::path& file) {
  std::error_code ignored;
  return fs::is_fifo(file, ignored);
}

std::optional<Status> read_reported(const std::string& target, std::vector<Run>& runs,
                                    Problems& problems) {
  const fs::path root = shared_directory();
  const double now = time_in(root);
  runs = read_runs(job_folder(root, target), now, problems);
  if (!runs.empty()) return overview_of(runs);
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

LogShelf make_shelf(const ReadingOptions& options) {
  const Config config = configure({}, variable);
  const std::shared_ptr<Programs> programs = known_programs(config.programs, install_prefix());
  std::ranges::for_each(programs->problems, say);
  if (options.as) programs->index_of(*options.as);
  if (options.match) rules_for_match(*options.match, "");
  return {programs, options, root_folder(config.dir, variable).value_or("")};
}

bool is_worth_asking_slurm(const Status& status) {
  return !status.allocation.empty() && !is_seen_from_outside(status) &&
         (is_last(status) || status.age > 2 * status.period + 1);
}

bool names_a_file(const std::string& target) {
  std::error_code ignored;
  return fs::exists(target, ignored) && !fs::is_directory(target, ignored) &&
         (target.find('/') != std::string::npos ||
          entries_of(job_folder(shared_directory(), target)).empty());
}

bool holds_statuses(const fs::path& file) try {
  static const Pattern status(R"x(^(?:\xEF\xBB\xBF)?\s*(?:\{\s*"(?:schema|age)"|\[\[))x");
  if (file.extension() == ".json") return true;
  FileVersion any;
  const std::string start = is_pipe(file)
                                ? read_named_file(file, most_status_bytes, any).substr(0, 4096)
                                : File::open(file, O_RDONLY | O_NONBLOCK).read(4096);
  // Trainers write their metrics as lines of JSON too.
  const bool is_of_another_program =
      start.starts_with('{') && start.find(R"("schema")") == std::string::npos;
  return status.search(start) || (file.extension() == ".jsonl" && !is_of_another_program);
} catch (const std::runtime_error&) {
  return file.extension() == ".jsonl" || is_pipe(file);
}

LogShelf& Target::shelf() {
  if (!shelf_) shelf_.emplace(make_shelf(options_));
  shelf_->start_round();
  return *shelf_;
}

std::optional<Status> Target::read_file() {
  if (std::error_code ignored; fs::is_directory(name_, ignored))
    return (outside_ = view_of_folder(name_, shelf()))->status;
  is_status_file_ = is_status_file_ || (!options_.match && holds_statuses(name_));
  if (is_status_file_)
    return read_status_file(name_, time_in(fs::absolute(name_).parent_path()), true).status;
  if (!is_pipe(name_)) return (outside_ = view_of_log(name_, shelf()))->status;
  if (FileVersion any; !piped_)
    (piped_ = File(memfd_create("log", MFD_CLOEXEC)))
        .write(read_named_file(name_, most_status_bytes, any));
  outside_ = view_of_log(format_text("/proc/self/fd/{}", piped_.descriptor()), shelf());
  Status& status = outside_->status;
  status.read_from = name_;
  if (status.state == State::running) status.state = State::stale;  // the pipe has ended
  mark_stale(status);
  return status;
}

/// The controller is the whole cluster's. It is asked more often than twice a minute only just
/// after the job's log has ended, or the watching has begun.
void Target::ask_slurm_if_due() {
  const bool is_working =
      outside_ && std::ranges::count(outside_->status.bars, State::running, &BarStatus::state) > 0;
  if (is_working) since_work_ = {};
  if (since_query_ && since_query_->seconds() <
                          (is_working ? 30 : std::clamp(since_work_.seconds() / 2, 2.0, 30.0)))
    return;
  since_query_.emplace();
  auto queue = own_queue();
  if (!queue) return;
  queue_ = *std::move(queue);
  std::vector<QueuedJob> found;
  std::ranges::copy_if(queue_, std::back_inserter(found),
                       [&](const QueuedJob& job) { return job.is_called(name_); });
  if (found.empty()) found = look_up_job(name_);
  // SLURM may forget a job between two queries.
  if (found.empty() && !in_slurm_.empty()) in_slurm_[0].slurm.state.clear();
  if (!found.empty()) in_slurm_ = std::move(found);
}

std::optional<Status> Target::read_later_step(const Status& reported) {
  if (is_slurm_id(name_)) ask_slurm_if_due();
  if (in_slurm_.size() != 1) return std::nullopt;
  OutsideView view = view_of_job(in_slurm_[0], queue_, shelf());
  if (!is_later_step(view.status, reported)) return std::nullopt;
  std::vector<Step>& steps = view.status.steps;
  steps.erase(steps.begin(), steps.end() - 1);
  steps.insert(steps.begin(), reported.steps.begin(), reported.steps.end());
  return (outside_ = std::move(view))->status;
}

bool Target::is_outside_array() {
  if (!is_slurm_id(name_) || name_.find('_') != std::string::npos ||
      !entries_of(job_folder(shared_directory(), name_)).empty())
    return false;
  ask_slurm_if_due();
  return in_slurm_.size() > 1 ||
         (!in_slurm_.empty() && in_slurm_[0].id.find('[') != std::string::npos);
}

Status Target::read_outside_array() {
  std::vector<Status> tasks;
  int size = 0;
  for (const QueuedJob& job : in_slurm_) {
    size += job.tasks();
    if (job.is_pending()) continue;
    Status& task = tasks.emplace_back(view_of_job(job, queue_, shelf()).status);
    task.job = name_;
    task.task = {.array = std::atoll(name_.c_str()),
                 .id = std::atoll(&job.id[job.id.find_first_of("_+") + 1])};
    task.allocation.clear();  // SLURM has had its say
  }
  return tasks.empty() ? view_of_job(in_slurm_[0], queue_, shelf()).status
                       : sum_of_tasks(tasks, size);
}

std::optional<Status> Target::read_once(Problems& problems) {
  std::error_code ignored;
  const bool is_file = fs::exists(name_, ignored);
  if (is_file && (name_.find('/') != std::string::npos || name_ == ".")) return read_file();
  if (auto reported =
          options_.match || options_.as ? std::nullopt : read_reported(name_, runs_, problems)) {
    outside_.reset();
    return reported;
  }
  if (is_slurm_id(name_)) ask_slurm_if_due();
  if (in_slurm_.size() > 1)
    throw std::runtime_error(format_text("{0} is an array; name one of its tasks, such as {1}",
                                         name_, in_slurm_.back().id));
  if (!in_slurm_.empty()) return (outside_ = view_of_job(in_slurm_[0], queue_, shelf()))->status;
  if (is_file) return read_file();
  // SLURM has forgotten the job, or is not on this machine.
  const std::string output = "slurm-" + name_ + ".out";
  if (!is_slurm_id(name_) || !fs::exists(output, ignored)) return std::nullopt;
  return (outside_ = view_of_log(output, shelf()))->status;
}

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
      auto status = read_once(problems);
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
  if (!status || (is_last(*status) && !outside_))
    status = read(timeout);  // one read may miss a file
  if (!status) throw_not_found();
  return *std::move(status);
}

void Target::throw_not_found() const {
  throw std::runtime_error(format_text(
      R"("{}" is neither a file, a job that SLURM knows, nor a job that has reported in "{}"; it may not have started, or may use another RANKBAR_DIR)",
      name_, shared_directory().native()));
}

}  // namespace rankbar::cli
