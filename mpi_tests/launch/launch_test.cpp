#include "launch/launch.hpp"

#include <gmock/gmock.h>

#include <fcntl.h>
#include <map>

#include "launch/allocation.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "support/eventually.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::detail {
namespace {

using Environment = std::map<std::string, std::string>;

Launch launch_in(Environment inner, Environment outer = {}) {
  inner.merge(outer);
  return read_launch([&](const char* name) {
    return inner.contains(name) ? std::optional(inner.at(name)) : std::nullopt;
  });
}

std::pair<int, int> place_of(const Launch& launch) { return {launch.rank, launch.ranks}; }

const Environment batch_shell{{"SLURM_JOB_ID", "12"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}};
const Environment srun_task{{"SLURM_JOB_ID", "12"},
                            {"SLURM_PROCID", "1"},
                            {"SLURM_STEP_ID", "0"},
                            {"SLURM_STEP_NUM_TASKS", "2"}};

TEST(Launch, TheBatchShellIsAJobOfOne) {
  EXPECT_EQ(place_of(launch_in(batch_shell)), std::pair(0, 1));
  EXPECT_EQ(launch_in(batch_shell).job, "12");
  EXPECT_EQ(place_of(launch_in({{"SLURM_STEP_ID", "4294967290"}}, srun_task)), std::pair(0, 1));
}

/// The allocation of an srun task, whose squeue and scontrol are scripts.
class AllocationOfATask : public testing::Test {
 protected:
  AllocationOfATask() {
    const std::string path = variable("PATH").value_or("");
    // NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs yet.
    setenv("PATH", (folder.path.native() + ":" + path).c_str(), 1);
    allocation.emplace(std::nullopt, launch_in({{"SLURM_PROCID", "0"}}, srun_task));
    setenv("PATH", path.c_str(), 1);
    // NOLINTEND(concurrency-mt-unsafe)
  }

  void install(const std::string& command, const std::string& script) const {
    std::filesystem::permissions(folder.write(command, "#!/bin/sh\n" + script + "\n"),
                                 std::filesystem::perms::owner_all);
  }

  /// A job of ten hours whose step has eleven minutes, both begun a minute ago.
  void install_slurm(int seconds_suspended, const std::string& before = "") const {
    const auto start = static_cast<std::int64_t>(began);
    install("squeue", format_text("{}echo {} {} 10:00:00 RUNNING N/A", before, start,
                                  start + 36000 + seconds_suspended));
    install("scontrol",
            format_text(R"(echo "$@" >> {}; echo StepId=12.0 StartTime={} TimeLimit=00:11:00)",
                        (folder.path / "asked").native(), start));
  }

  /// Waits for squeue's answer. The limit counts down on the system's clock meanwhile.
  void expect_seconds_left(double elapsed, double seconds) {
    std::optional<TimeLimit> limit;
    ASSERT_TRUE(
        eventually([&] { return (limit = allocation->limit(elapsed, elapsed - 3)).has_value(); }));
    EXPECT_NEAR(limit.value_or(TimeLimit{}).left, seconds, 1 + since_start.seconds());
  }

  const Stopwatch since_start{};
  const double began = unix_time() - 60;
  const ScratchFolder folder;
  std::optional<Allocation> allocation;
};

// In both, the job is suspended from 3 s on, after which SLURM is asked again.
TEST_F(AllocationOfATask, KeepsTheStepsLimitIfALaterQueryForItFails) {
  install_slurm(0);
  expect_seconds_left(3, 600);
  install("squeue", "echo squeue: error: Socket timed out");
  expect_seconds_left(6, 600);
}

TEST_F(AllocationOfATask, HasNoLimitAfterASuspensionUntilSlurmHasSaidWhereItHasMoved) {
  install_slurm(0);
  expect_seconds_left(3, 600);
  const std::string answer = folder.path / "answer";
  install_slurm(600, "until [ -e " + answer + " ]; do sleep 0.01; done; ");
  EXPECT_FALSE(allocation->limit(60, 57));
  folder.write("answer", "");
  expect_seconds_left(60, 1200);
  EXPECT_EQ(File::open(folder.path / "asked", O_RDONLY).read(99), "show step 12.0\n");
}

TEST(Launch, TheInnermostLauncherWins) {
  EXPECT_EQ(place_of(launch_in(srun_task)), std::pair(1, 2));
  EXPECT_EQ(place_of(launch_in({{"RANK", "5"}, {"WORLD_SIZE", "8"}}, srun_task)), std::pair(5, 8));
  EXPECT_EQ(place_of(launch_in({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}},
                               srun_task)),
            std::pair(3, 4));
}

TEST(Launch, EachLauncherWinsOverTheSrunThatStartedItsDaemon) {
  const std::vector<Environment> launchers{
      {{"PMI_RANK", "3"}, {"PMI_SIZE", "4"}, {"I_MPI_HYDRA_UUID", "a"}},
      {{"PALS_RANKID", "3"}, {"PMI_SIZE", "4"}, {"PALS_APID", "a"}},
      {{"FLUX_TASK_RANK", "3"}, {"FLUX_JOB_SIZE", "4"}, {"FLUX_JOB_ID", "a"}},
      {{"JSM_NAMESPACE_RANK", "3"}, {"JSM_NAMESPACE_SIZE", "4"}, {"PMIX_NAMESPACE", "a"}},
      {{"MV2_COMM_WORLD_RANK", "3"}, {"MV2_COMM_WORLD_SIZE", "4"}, {"MPIRUN_ID", "a"}}};
  for (const Environment& launcher : launchers) {
    const Launch launch = launch_in(launcher, srun_task);
    EXPECT_EQ(place_of(launch), std::pair(3, 4));
    EXPECT_EQ(launch.job, "12");
    EXPECT_EQ(launch.srun_step, "");
    EXPECT_THAT(launch_in(launcher).job, testing::EndsWith("a"));
  }
}

TEST(Launch, JobsOfPmiLaunchersHaveNamesOfTheirOwn) {
  const Environment pmi{{"PMI_RANK", "0"}, {"PMI_SIZE", "2"}};
  for (const char* id : {"PALS_APID", "PMIX_NAMESPACE", "PMI_JOBID"})
    EXPECT_NE(launch_in({{id, "a"}}, pmi).job, launch_in({{id, "b"}}, pmi).job);
}

TEST(Launch, AJobHasItsSchedulersId) {
  EXPECT_EQ(launch_in({{"PBS_JOBID", "81[3].pbs"}}).job, "81[3].pbs");
  EXPECT_EQ(launch_in({{"LSB_JOBID", "81"}, {"LSB_JOBINDEX", "0"}}).job, "81");
  EXPECT_EQ(launch_in({{"LSB_JOBID", "81"}, {"LSB_JOBINDEX", "3"}}).job, "81[3]");
  EXPECT_EQ(launch_in({{"PBS_JOBID", "81"}}).allocation, "");
  EXPECT_EQ(launch_in({{"PBS_JOBID", "12.slurm"}}, batch_shell).job, "12");
}

TEST(Launch, ARankWithNoSizeIsNamed) {
  EXPECT_TRUE(launch_in({{"PMIX_RANK", "1"}}).is_lone_peer);
  EXPECT_FALSE(launch_in({{"PALS_RANKID", "0"}}).is_lone_peer);
  EXPECT_THAT(launch_in({{"PALS_RANKID", "0"}}).complaint, testing::HasSubstr("PALS_RANKID"));
  EXPECT_EQ(launch_in({{"PMIX_RANK", "1"}}, srun_task).complaint, "");
}

TEST(Launch, StepsAndRequeuesDiffer) {
  EXPECT_NE(launch_in({{"SLURM_STEP_ID", "1"}}, srun_task).step, launch_in(srun_task).step);
  EXPECT_NE(launch_in({{"SLURM_RESTART_COUNT", "1"}}, srun_task).step, launch_in(srun_task).step);
}

TEST(Launch, VariablesThatNameNoRankAreNamedAndIgnored) {
  for (const char* rank : {"4", "-1", "one", "1x"}) {
    const Launch launch = launch_in({{"RANK", rank}, {"WORLD_SIZE", "4"}});
    EXPECT_EQ(place_of(launch), std::pair(0, 1));
    EXPECT_THAT(launch.complaint, testing::HasSubstr(std::string("RANK=\"") + rank));
  }
}

TEST(Launch, IsOnOneHostOnlyIfTheLauncherSaysSo) {
  const auto with = [](const std::map<std::string, std::string>& given) {
    return is_on_one_host(
        [&](const char* name) {
          return given.contains(name) ? std::optional(given.at(name)) : std::nullopt;
        },
        4);
  };
  EXPECT_TRUE(with({{"LOCAL_WORLD_SIZE", "4"}, {"SLURM_STEP_NUM_NODES", "2"}}));
  EXPECT_TRUE(with({{"SLURM_STEP_NUM_TASKS", "4"}, {"SLURM_STEP_NUM_NODES", "1"}}));
  EXPECT_FALSE(with({{"SLURM_STEP_NUM_TASKS", "1"}, {"SLURM_STEP_NUM_NODES", "1"}}));
  EXPECT_FALSE(with({{"OMPI_COMM_WORLD_LOCAL_SIZE", "2"}}));
  EXPECT_FALSE(with({}));
}

}  // namespace
}  // namespace rankbar::detail
