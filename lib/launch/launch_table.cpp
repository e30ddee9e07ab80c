#include "launch/launch_table.hpp"

#include <array>
#include <limits>

#include "launch/launcher.hpp"
#include "os/format.hpp"

namespace rankbar::detail {
namespace {

using Names = std::optional<LaunchNames>;

Names mpi_names(const std::optional<std::string>& id) {
  return id ? Names({"mpi-" + *id, *id}) : std::nullopt;
}

Names torchrun_names(const Variables& variables) {
  const std::string id = variables("TORCHELASTIC_RUN_ID").value_or("");
  const std::string port = variables("MASTER_PORT").value_or("");
  const std::string address =
      format_text("torch-{}-{}", variables("MASTER_ADDR").value_or(""), port);
  return {{id.empty() || id == "none" ? address : id, format_text("torch-{}-{}", port, id), false}};
}

Names open_mpi_names(const Variables& variables) {
  // Open MPI 4 has only 16 bits of its launcher's identity in the namespace.
  const std::string space = variables("PMIX_NAMESPACE").value_or("");
  const std::string step =
      space + variables("OMPI_MCA_orte_precondition_transports").value_or("").substr(0, 16);
  return {{"mpi-" + space, step, !step.empty()}};
}

Names srun_names(const Variables& variables) {
  const std::optional<std::int64_t> step = srun_step_in(variables);
  if (!step) return std::nullopt;
  const std::string name = format_text("step{}", *step);
  return {{name, name}};
}

/// For a launcher that may give no id.
Names any_names(const Variables& variables) {
  for (const char* id : {"PALS_APID", "PMIX_NAMESPACE", "PMI_JOBID", "MPIRUN_ID", "PMI_PORT"}) {
    if (variables(id)) return mpi_names(variables(id));
  }
  return {{"mpi-pmi", "pmi", false}};
}

/// A nested instance of Flux counts its ids from its own start, so only the path is unique.
Names flux_names(const Variables& variables) {
  const std::string id = variables("FLUX_JOB_ID").value_or("flux");
  return {{id, variables("FLUX_JOB_ID_PATH").value_or(id)}};
}

/// The job that the user has submitted is the outermost: the first part of the path.
std::optional<std::string> flux_job(const Variables& variables) {
  const std::string path = variables("FLUX_JOB_ID_PATH").value_or("");
  const std::size_t start = path.find_first_not_of('/');
  if (start == std::string::npos) return variables("FLUX_JOB_ID");
  return path.substr(start, path.find('/', start) - start);
}

std::optional<std::string> lsf_job(const Variables& variables) {
  const std::optional<std::string> id = variables("LSB_JOBID");
  const std::int64_t index = number_in(variables, "LSB_JOBINDEX").value_or(0);
  return id && index > 0 ? format_text("{}[{}]", *id, index) : id;
}

std::optional<std::string> slurm_job(const Variables& variables) {
  const std::optional<std::int64_t> id = number_in(variables, "SLURM_JOB_ID");
  return id ? std::optional(std::to_string(*id)) : std::nullopt;
}

constexpr std::array<LaunchSystem, 11> systems{{
    {.rank = "RANK", .size = "WORLD_SIZE", .names = torchrun_names},
    {.rank = "OMPI_COMM_WORLD_RANK", .size = "OMPI_COMM_WORLD_SIZE", .names = open_mpi_names},
    // Intel MPI
    {.rank = "PMI_RANK",
     .size = "PMI_SIZE",
     .names = [](const Variables& variables) { return mpi_names(variables("I_MPI_HYDRA_UUID")); },
     .timeout = "I_MPI_JOB_TIMEOUT"},
    // The mpiexec of MPICH and of MVAPICH, which puts no id among the variables
    {.rank = "PMI_RANK",
     .size = "PMI_SIZE",
     .names = [](const Variables& /*variables*/) { return mpi_names(hydra_address()); },
     .timeout = "MPIEXEC_TIMEOUT"},
    // Cray PALS
    {.rank = "PALS_RANKID", .size = "PMI_SIZE", .names = any_names},
    {.rank = "FLUX_TASK_RANK",
     .size = "FLUX_JOB_SIZE",
     .names = flux_names,
     .job = flux_job,
     .ask_time_left = ask_flux_time_left},
    {.rank = "JSM_NAMESPACE_RANK",
     .size = "JSM_NAMESPACE_SIZE",
     .names = any_names,
     .job = lsf_job},
    // SLURM's imitation of PBS sets PBS_JOBID too, so SLURM comes after it.
    {.job = [](const Variables& variables) { return variables("PBS_JOBID"); },
     .ask_time_left = ask_pbs_time_left},
    // MVAPICH's mpirun_rsh
    {.rank = "MV2_COMM_WORLD_RANK", .size = "MV2_COMM_WORLD_SIZE", .names = any_names},
    {.rank = "SLURM_PROCID",
     .size = "SLURM_STEP_NUM_TASKS",
     .names = srun_names,
     .job = slurm_job,
     .ask_time_left = ask_slurm_time_left},
    {.rank = "PMI_RANK", .size = "PMI_SIZE", .names = any_names},
}};

}  // namespace

std::span<const LaunchSystem> launch_systems() { return systems; }

// An interactive shell has a step id from the top of the 32-bit range. A batch shell has none,
// unless it inherited that of a task which submitted it.
std::optional<std::int64_t> srun_step_in(const Variables& variables) {
  const std::optional<std::int64_t> step = number_in(variables, "SLURM_STEP_ID");
  return step && *step < std::numeric_limits<int>::max() && !in_batch_step() ? step : std::nullopt;
}

}  // namespace rankbar::detail
