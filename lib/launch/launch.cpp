#include "launch/launch.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <map>

#include "launch/launch_table.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"

namespace rankbar::detail {
namespace {

/// Reads the rank and size from one launcher's variables. Returns whether both are set and valid.
bool take_ranks(Launch& launch, const Variables& variables, const char* rank_name,
                const char* size_name) {
  if (!variables(rank_name) || !variables(size_name)) return false;
  const auto rank = number_in(variables, rank_name);
  const auto size = number_in(variables, size_name);
  if (!rank || !size || *rank >= *size || *size > std::numeric_limits<int>::max()) {
    launch.complaint =
        format_text(R"({}="{}" and {}="{}" name no rank, so they are ignored)", rank_name,
                    *variables(rank_name), size_name, *variables(size_name));
    return false;
  }
  launch.rank = static_cast<int>(*rank);
  launch.ranks = static_cast<int>(*size);
  return true;
}

/// How many processes, from this one upwards, began with the variable as it is now. The process
/// above them has set it. Zero if this process has.
int generations_with(const Variables& variables, const char* name) {
  const std::string entry = '\0' + format_text("{}={}", name, variables(name).value_or("")) + '\0';
  int generations = 0;
  for (pid_t process = getpid(); first_environment_of(process).find(entry) != std::string::npos;
       process = parent_of(process))
    ++generations;
  return generations;
}

/// Variables are inherited, so several launchers may seem to have started this process. The nearest
/// comes first.
std::vector<const LaunchSystem*> launchers_by_distance(const Variables& variables) {
  std::vector<const LaunchSystem*> found;
  for (const LaunchSystem& system : launch_systems()) {
    if (system.rank != nullptr && variables(system.rank)) found.push_back(&system);
  }
  if (found.size() < 2 || found[0]->rank == std::string_view(found.back()->rank)) return found;
  std::map<const LaunchSystem*, std::pair<int, bool>> distances;
  for (const LaunchSystem* system : found) {
    const int generations = std::min(generations_with(variables, system->rank),
                                     generations_with(variables, system->size));
    // A launcher on another host passes on RANK as it has found it, together with its own
    // variables.
    const bool may_be_passed_on = generations > 0 && system->rank == std::string_view("RANK") &&
                                  !variables("TORCHELASTIC_RUN_ID");
    distances[system] = {generations, may_be_passed_on};
  }
  std::ranges::stable_sort(found, {},
                           [&](const LaunchSystem* system) { return distances[system]; });
  return found;
}

void read_launcher(Launch& launch, const Variables& variables) {
  for (const LaunchSystem* system : launchers_by_distance(variables)) {
    const std::optional<LaunchNames> names = system->names(variables);
    if (!names || !take_ranks(launch, variables, system->rank, system->size)) continue;
    launch.launcher = system;
    launch.job = names->job;
    launch.step = names->step;
    launch.step_is_unique = names->step_is_unique;
    return;
  }
  launch.job =
      variables(wrapper_job_variable).value_or(format_text("{}-{}", host_name(), getpid()));
  launch.is_lone_peer =
      number_in(variables, "PMIX_RANK") > 0 || number_in(variables, "PALS_RANKID") > 0;
  if (variables("PALS_RANKID") && launch.complaint.empty()) {
    launch.complaint =
        "PALS_RANKID is set, but no variable gives the job's size, so only rank 0 is shown; set "
        "RANK and WORLD_SIZE";
  }
}

void read_slurm_job(Launch& launch, const Variables& variables, std::int64_t job) {
  const std::int64_t attempt = number_in(variables, "SLURM_RESTART_COUNT").value_or(0);
  launch.attempt = attempt;
  launch.slurm_job = launch.allocation = std::to_string(job);
  const std::optional<std::int64_t> step = srun_step_in(variables);
  if (step && (launch.launcher == launch.scheduler || launch.step.starts_with("torch")))
    launch.srun_step = format_text("{}.{}", job, *step);
  const auto array = number_in(variables, "SLURM_ARRAY_JOB_ID");
  const auto task = number_in(variables, "SLURM_ARRAY_TASK_ID");
  const auto tasks = number_in(variables, "SLURM_ARRAY_TASK_COUNT");
  if (!array || !task || !tasks) return;
  launch.job = std::to_string(*array);
  launch.task = ArrayTask{*array, *task, *tasks, attempt};
  launch.allocation = format_text("{}_{}", *array, *task);
  // The plain id of an array's last task stands for the whole array.
  if (job == *array) launch.slurm_job = launch.allocation;
}

void read_scheduler(Launch& launch, const Variables& variables) {
  for (const LaunchSystem& system : launch_systems()) {
    if (system.job != nullptr && system.job(variables)) launch.scheduler = &system;
  }
  if (launch.scheduler == nullptr) return;
  const std::string job = launch.job = launch.scheduler->job(variables).value_or("");
  if (const auto id = number_in(variables, "SLURM_JOB_ID")) read_slurm_job(launch, variables, *id);
  launch.step = format_text("{}r{}-{}", job, launch.attempt, launch.step);
}

std::optional<std::int64_t> ranks_on_this_host(const Variables& variables) {
  for (const char* name :
       {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"}) {
    if (const auto here = number_in(variables, name)) return here;
  }
  return std::nullopt;
}

std::int64_t cores_of_rank(const Variables& variables) {
  std::int64_t cores = number_in(variables, "OMP_NUM_THREADS").value_or(1);
  // The ranks that torchrun starts share one of SLURM's tasks.
  if (const auto of_task = number_in(variables, "SLURM_CPUS_PER_TASK"))
    cores =
        *of_task / std::max<std::int64_t>(1, number_in(variables, "LOCAL_WORLD_SIZE").value_or(1));
  return std::clamp<std::int64_t>(cores, 1, 4096);
}

}  // namespace

std::optional<std::int64_t> number_in(const Variables& variables, const char* name) {
  const std::string text = variables(name).value_or("");
  std::int64_t number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

Launch read_launch(const Variables& variables, const std::optional<Group>& group) {
  Launch launch;
  read_launcher(launch, variables);
  launch.cores = cores_of_rank(variables);
  if (group && launch.is_lone_peer) launch.is_lone_peer = group->ranks == 1;
  if (group && group->ranks > 1 && launch.launcher == nullptr) launch.complaint.clear();
  if (group && (group->rank != launch.rank || group->ranks != launch.ranks)) {
    // If only the rank order differs, some ranks match the launcher, so all must keep its names.
    if (group->ranks != launch.ranks) {
      launch.job = launch.step = group->name;
      launch.step_is_unique = false;
    }
    launch.rank = group->rank;
    launch.ranks = group->ranks;
  }
  read_scheduler(launch, variables);
  return launch;
}

bool spans_hosts(const Variables& variables, int ranks) {
  if (const auto here = ranks_on_this_host(variables)) return *here < ranks;
  return number_in(variables, "SLURM_STEP_NUM_NODES").value_or(1) > 1;
}

bool is_on_one_host(const Variables& variables, int ranks) {
  if (const auto here = ranks_on_this_host(variables)) return *here == ranks;
  return number_in(variables, "SLURM_STEP_NUM_TASKS") == ranks &&
         number_in(variables, "SLURM_STEP_NUM_NODES") == 1;
}

}  // namespace rankbar::detail
