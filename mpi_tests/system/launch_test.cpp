#include "system/launch.hpp"

#include <gmock/gmock.h>

#include <map>

#include "exchange/store/async_store_client.hpp"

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

TEST(Launch, TheInnermostLauncherWins) {
  EXPECT_EQ(place_of(launch_in(srun_task)), std::pair(1, 2));
  EXPECT_EQ(place_of(launch_in({{"RANK", "5"}, {"WORLD_SIZE", "8"}}, srun_task)), std::pair(5, 8));
  EXPECT_EQ(place_of(launch_in({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}},
                               srun_task)),
            std::pair(3, 4));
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

TEST(SnapshotPeriod, GrowsWithTheJobsSizeAndAge) {
  for (const int ranks : {2, 100, 10000}) EXPECT_LE(ranks / snapshot_period(ranks, 0.2, 0), 50);
  EXPECT_LT(snapshot_period(2, 0.2, 0), 1);
  EXPECT_GE(snapshot_period(2, 0.2, 3600), 5);
}

}  // namespace
}  // namespace rankbar::detail
