#include "system/launch.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "system/launcher.hpp"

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
        fmt::format(R"({}="{}" and {}="{}" name no rank, so they are ignored)", rank_name,
                    *variables(rank_name), size_name, *variables(size_name));
    return false;
  }
  launch.rank = static_cast<int>(*rank);
  launch.ranks = static_cast<int>(*size);
  return true;
}

/// Finds the launcher, and returns a name for a job that has none from SLURM.
std::string read_launcher(Launch& launch, const Variables& variables) {
  const auto text = [&](const char* name) { return variables(name).value_or(""); };
  if (take_ranks(launch, variables, "RANK", "WORLD_SIZE")) {
    const std::string id = text("TORCHELASTIC_RUN_ID");
    launch.step = fmt::format("torch-{}-{}", text("MASTER_PORT"), id);
    launch.step_is_unique = false;
    return id.empty() || id == "none"
               ? fmt::format("torch-{}-{}", text("MASTER_ADDR"), text("MASTER_PORT"))
               : id;
  }
  if (take_ranks(launch, variables, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) {
    // Open MPI 4 has only 16 bits of its launcher's identity in the namespace.
    launch.step =
        text("PMIX_NAMESPACE") + text("OMPI_MCA_orte_precondition_transports").substr(0, 16);
    launch.step_is_unique = !launch.step.empty();
    return "mpi-" + text("PMIX_NAMESPACE");
  }
  // srun's PMI sets the same variables as MPICH's launcher, which puts no id among them.
  const auto hydra = variables("PMI_RANK") ? hydra_address() : std::nullopt;
  // An interactive shell has a step id from the top of the 32-bit range. A batch shell has none,
  // unless it inherited that of a task which submitted it.
  const auto step = number_in(variables, "SLURM_STEP_ID");
  if (!hydra && step && *step < std::numeric_limits<int>::max() && !in_batch_step() &&
      take_ranks(launch, variables, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) {
    launch.step = fmt::format("step{}-{}", *step, text("SLURM_SRUN_COMM_PORT"));
    return launch.step;
  }
  if (take_ranks(launch, variables, "PMI_RANK", "PMI_SIZE")) {
    launch.step = hydra.value_or("pmi");
    launch.step_is_unique = hydra.has_value();
    return "mpi-" + launch.step;
  }
  return fmt::format("{}-{}", host_name(), getpid());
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
  launch.job = read_launcher(launch, variables);
  launch.cores = cores_of_rank(variables);
  if (group && (group->rank != launch.rank || group->ranks != launch.ranks)) {
    // If only the rank order differs, some ranks match the launcher, so all must keep its names.
    if (group->ranks != launch.ranks) {
      launch.job = launch.step = group->name;
      launch.step_is_unique = false;
    }
    launch.rank = group->rank;
    launch.ranks = group->ranks;
  }
  const auto job = number_in(variables, "SLURM_JOB_ID");
  if (!job) return launch;

  const std::int64_t attempt = number_in(variables, "SLURM_RESTART_COUNT").value_or(0);
  launch.attempt = attempt;
  launch.job = launch.allocation = std::to_string(*job);
  const auto step = number_in(variables, "SLURM_STEP_ID");
  if (launch.step.starts_with("step") ||
      (launch.step.starts_with("torch") && step && *step < std::numeric_limits<int>::max() &&
       !in_batch_step()))
    launch.srun_step = fmt::format("{}.{}", *job, step.value_or(0));
  launch.step = fmt::format("{}r{}-{}", *job, attempt, launch.step);
  const auto array = number_in(variables, "SLURM_ARRAY_JOB_ID");
  const auto task = number_in(variables, "SLURM_ARRAY_TASK_ID");
  const auto tasks = number_in(variables, "SLURM_ARRAY_TASK_COUNT");
  if (array && task && tasks) {
    launch.job = std::to_string(*array);
    launch.task = ArrayTask{*array, *task, *tasks, attempt};
    // The plain id of an array's last task stands for the whole array.
    launch.allocation = fmt::format("{}_{}", *array, *task);
  }
  return launch;
}

}  // namespace rankbar::detail
