#include <unistd.h>

#include <list>

#include "gpu/fixture.hpp"

namespace rankbar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Job nccl_job(std::optional<double> stall_after = std::nullopt, double interval = 0.01) {
  synchronize();
  return nccl::join(world.comm,
                    {.display = Display::off, .interval = interval, .stall_after = stall_after});
}

void train(const Job& job, const Bar& bar, int steps) {
  for (int i = 0; i < steps; ++i) {
    world.allreduce();
    bar.add();
    nccl::step(job, world.stream);
  }
}

/// All ranks take steps until the condition holds on each.
template <class Condition>
bool step_until(const Job& job, Condition condition) {
  return eventually([&] {
    nccl::step(job, world.stream);
    return world.sum(condition() ? 1 : 0) == world.size;
  });
}

bool is_last_rank() { return world.rank == world.size - 1; }

TEST(Nccl, ShowsCountsRatesAndAnEtaWhileItRunsAndIsExactAtClose) {
  Job job = nccl_job();
  const Bar bar = job.bar("work", {.total = 100'000'000, .unit = "samples"});
  const Counter tokens = bar.counter("tokens");
  bar.gauge("loss").set(world.rank);
  std::int64_t steps = 0;
  EXPECT_TRUE(step_until(job, [&] {
    ++steps;
    cuda::add(bar, world.rank + 1, world.stream);
    tokens.add((std::int64_t{1} << 45) + 1);
    const BarStatus seen = bar_of(job);
    return seen.ranks == world.size && seen.rate > 0 && seen.eta > 0 && !seen.gauges.empty();
  }));
  EXPECT_EQ(bar_of(job).gauges["loss"], (world.size - 1) / 2.0);
  job.close();
  BarStatus last = bar_of(job);
  EXPECT_EQ(last.count, steps * world.size * (world.size + 1) / 2);
  EXPECT_EQ(last.counters["tokens"].count, steps * world.size * ((std::int64_t{1} << 45) + 1));
  EXPECT_EQ(std::tuple(last.unit, last.state, job.status().state),
            std::tuple("samples", State::done, State::done));
}

TEST(Nccl, AllRanksStopAtTheSameStep) {
  Job job = nccl_job();
  const Bar bar = job.bar("work", {.work = Work::lockstep, .total = 100'000'000});
  int steps = 0;
  EXPECT_TRUE(eventually([&] {
    train(job, bar, 1);
    if (++steps == 5 && is_last_rank()) job.request_stop();
    const double stopping = world.sum(bar.should_stop() ? 1 : 0);
    EXPECT_THAT(stopping, testing::AnyOf(0, world.size));
    return stopping > 0;
  }));
  job.close();
  EXPECT_EQ(std::pair(job.status().state, bar_of(job).count),
            std::pair(State::stopped, std::int64_t{steps}));
}

TEST(Nccl, StepDoesNotWaitForTheGpuWhichLaterSendsTheLatestCounts) {
  Job job = nccl_job();
  const Bar bar = job.bar("work");
  EXPECT_TRUE(step_until(job, [&] { return bar_of(job).ranks == world.size; }));
  std::list<Hold> holds;
  // CUDA itself blocks a launch that follows more than about 55 host functions which wait.
  for (int i = 0; i < 40; ++i) {
    holds.emplace_back();
    nccl::step(job, world.stream);
  }
  bar.add(9);
  EXPECT_EQ(bar_of(job).count, 0);
  // No step is taken after the add, and yet it arrives.
  for (int nap = 0; !holds.empty() && bar_of(job).count != 9L * world.size; holds.pop_front()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(nap += 50));
  }
  EXPECT_EQ(bar_of(job).count, 9L * world.size);
  holds.clear();
  job.close();
}

TEST(Nccl, RanksMayBeInDifferentPassesAndHaveDifferentBars) {
  Job job = nccl_job();
  const Bar own = job.bar("only on " + std::to_string(world.rank));
  own.add(world.rank + 1);
  Bar bar = job.bar("work");
  bar.counter("tokens").add(7);
  bar.add(100);
  if (is_last_rank()) {
    bar = job.bar("work");
    bar.counter("tokens").add(2);
    bar.add(5);
  }
  EXPECT_TRUE(step_until(job, [&] { return bar_of(job).pass == 2; }));
  EXPECT_EQ(bar_of(job).ranks, 1);
  job.close();
  EXPECT_EQ(std::pair(bar_of(job).count, bar_of(job).counters["tokens"].count), std::pair(5L, 2L));
  EXPECT_EQ(bar_of(job).previous.value_or(PassSummary{}).count, 100 * world.size);
  for (int rank = 0; rank < world.size; ++rank) {
    EXPECT_EQ(bar_of(job, "only on " + std::to_string(rank)).count, rank + 1);
  }
}

TEST(Nccl, GoesOnShowingWhileOneRankOpensANewPassAtEveryStep) {
  Job job = nccl_job(std::nullopt, 0.001);
  const Bar bar = job.bar("work");
  EXPECT_TRUE(step_until(job, [&] {
    bar.add();
    if (is_last_rank()) job.bar("inner").add();
    return bar_of(job).count > 30L * world.size && bar_of(job, "inner").pass > 30;
  }));
  job.close();
}

TEST(Nccl, ClosesExactlyWithNoStepAtAllAndWithStepsStillQueued) {
  for (const int steps : {0, 50}) {
    Job job = nccl_job();
    const Bar bar = job.bar("work", {.work = Work::lockstep});
    train(job, bar, steps);
    job.close();
    nccl::step(job, world.stream);
    EXPECT_EQ(std::pair(bar_of(job).count, bar_of(job).ranks),
              std::pair(std::int64_t{steps}, world.size));
  }
}

TEST(Nccl, ARankThatClosesEarlyGoesOnAnsweringTheOthersSteps) {
  Job job = nccl_job();
  const Bar bar = job.bar("work");
  for (int i = 0; i < 40 * world.rank; ++i) {
    bar.add();
    nccl::step(job, world.stream);
  }
  job.close();
  EXPECT_EQ(bar_of(job).count, 20 * world.size * (world.size - 1));
}

TEST(Nccl, StepsMayAlternateBetweenStreams) {
  Job job = nccl_job();
  cudaStream_t other = nullptr;
  must(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  const Bar bar = job.bar("work");
  for (int i = 0; i < 60; ++i) {
    bar.add();
    nccl::step(job, i % 2 == 0 ? other : world.stream);
  }
  job.close();
  must(cudaStreamDestroy(other));
  EXPECT_EQ(std::pair(bar_of(job).count, job.status().state),
            std::pair(60L * world.size, State::done));
}

TEST(Nccl, StepStaysOutOfAGraphWhichMayThenOutliveTheJob) {
  const auto warnings = warnings_of([] {
    Job job = nccl_job();
    const Bar bar = job.bar("work");
    const Graph graph([&] {
      cuda::add(bar, 1, world.stream);
      nccl::step(job, world.stream);
    });
    graph.launch(4);
    EXPECT_TRUE(step_until(job, [&] { return bar_of(job).count == 4L * world.size; }));
    job.close();
    graph.launch(world.rank + 1);
    synchronize();
  });
  EXPECT_THAT(warnings, testing::Conditional(world.rank == 0,
                                             ElementsAre(HasSubstr("being captured")), IsEmpty()));
}

TEST(Nccl, NamesTheRankThatHoldsUpAJobWhoseStepsHaveStopped) {
  Job job = nccl_job(0.3);
  const Bar bar = job.bar("work", {.work = Work::lockstep});
  EXPECT_TRUE(step_until(job, [&] {
    bar.add();
    return bar_of(job).count > 5;
  }));
  if (world.rank > 0) bar.add();
  if (world.rank == 0) {
    EXPECT_TRUE(eventually([&] {
      const std::vector<Alert> alerts = job.status().alerts;
      return alerts.size() == 1 && alerts[0].kind == "stalled" &&
             alerts[0].ranks == std::vector{0} && !alerts[0].stacks.empty();
    })) << to_json(job.status());
  }
  world.sum(0);
  job.close();
}

TEST(Nccl, AdvisesAProgramThatCountsButNeverSteps) {
  std::vector<std::string> warnings = warnings_of([] {
    Job job = nccl_job(std::nullopt, 0.001);
    const Bar bar = job.bar("work");
    bar.add();
    EXPECT_TRUE(
        eventually([] { return world.rank != 0 || lseek(STDERR_FILENO, 0, SEEK_END) > 0; }));
    job.close();
  });
  EXPECT_THAT(warnings,
              testing::Conditional(world.rank == 0,
                                   ElementsAre(HasSubstr("call that on every rank")), IsEmpty()));
}

TEST(Nccl, MisuseOfJoinThrowsAndOtherJobsIgnoreSteps) {
  EXPECT_THROW(std::ignore = nccl::join(nullptr), Error);
  Job job = Job::from_environment({.display = Display::off});
  train(job, job.bar("work"), 3);
  job.close();
  EXPECT_EQ(bar_of(job).count, 3);
}

TEST(NcclOnDoubles, ExchangesGrowRareOnceTheRanksHaveVotedThoughTheirProposalsDiffer) {
  // Each rank proposes a different period, of hundreds of steps or more, from its own clock.
  Job job = nccl_job(std::nullopt, 60);
  const Bar bar = job.bar("work");
  train(job, bar, 2048);
  const long before = doubles::calls_of("cudaLaunchKernel");
  train(job, bar, 1500);
  const long exchanges = (doubles::calls_of("cudaLaunchKernel") - before) / 2;
  job.close();
  EXPECT_THAT(exchanges, testing::AllOf(testing::Gt(0), testing::Lt(150)));
  EXPECT_EQ(world.sum(static_cast<double>(exchanges)), exchanges * world.size);
  EXPECT_EQ(bar_of(job).count, 3548L * world.size);
}

TEST(NcclOnDoubles, DisabledOnOneRankLeavesNothingBehindOnAny) {
  const long freed = doubles::calls_of("ncclCommDestroy");
  const auto warnings = warnings_of([] {
    const Job job = nccl::join(world.comm, {.disable = is_last_rank()});
    const long launches = doubles::calls_of("cudaLaunchKernel");
    train(job, job.bar("work"), 3);
    EXPECT_EQ(doubles::calls_of("cudaLaunchKernel"), launches);
  });
  EXPECT_EQ(warnings.size(), world.rank == 0 && world.size > 1 ? 1 : 0);
  EXPECT_EQ(doubles::calls_of("ncclCommDestroy"), freed + 1);
}

TEST(NcclOnDoubles, ARankWithNoMemoryLeftTurnsReportingOffForAllWithOneWarning) {
  const auto warnings = warnings_of([] {
    if (is_last_rank()) doubles::fail_next("cudaMalloc");
    Job job = nccl_job();
    train(job, job.bar("work"), 3);
    job.close();
    EXPECT_THAT(job.status().bars, IsEmpty());
  });
  EXPECT_THAT(
      warnings,
      testing::Conditional(is_last_rank(), ElementsAre(HasSubstr("cudaMalloc failed")), IsEmpty()));
}

TEST(NcclOnDoubles, ARankThatFailsInTheHandshakeLeavesNoneWaitingForEver) {
  const auto warnings = warnings_of([] {
    if (is_last_rank()) doubles::fail_next("ncclBroadcast");
    Job job = nccl_job(0.1);
    train(job, job.bar("work"), 3);
    EXPECT_EQ(world.sum(1), world.size);
    job.close();
    EXPECT_THAT(job.status().bars, IsEmpty());
  });
  const char* const cause = is_last_rank() ? "ncclBroadcast failed" : "has waited too long";
  EXPECT_THAT(warnings, testing::Conditional(is_last_rank() || world.rank == 0,
                                             ElementsAre(HasSubstr(cause)), IsEmpty()));
}

/// The training must finish, even though the peers of a failed rank are waiting for it.
template <class Fault>
std::vector<std::string> warnings_after(Fault fault) {
  return warnings_of([&] {
    Job job = nccl_job(0.1);
    const Bar bar = job.bar("work");
    fault(job);
    train(job, bar, 20);
    EXPECT_EQ(world.sum(1), world.size);
    job.close();
    EXPECT_EQ(job.status().state, State::stale);
  });
}

void expect_one_warning_from_the_failed_rank(const std::vector<std::string>& warnings,
                                             const char* cause) {
  if (is_last_rank()) {
    EXPECT_THAT(warnings,
                ElementsAre(testing::AllOf(HasSubstr(cause), HasSubstr("reporting is off"))));
  } else if (world.rank == 0) {
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("an exchange has waited")));
  } else {
    EXPECT_THAT(warnings, IsEmpty());
  }
}

TEST(NcclOnDoubles, ACallThatFailsOnOneRankTurnsReportingOffAndTheJobGoesOn) {
  const auto warnings = warnings_after([](const Job& job) {
    if (is_last_rank()) doubles::fail_next("ncclAllReduce");
    nccl::step(job, world.stream);
  });
  expect_one_warning_from_the_failed_rank(warnings, "ncclAllReduce failed");
}

TEST(NcclOnDoubles, AFaultInTheBackgroundTurnsReportingOffAndTheJobGoesOn) {
  const auto warnings = warnings_after([](const Job& /*job*/) {
    if (is_last_rank()) doubles::break_network();
  });
  expect_one_warning_from_the_failed_rank(warnings, "NCCL communicator failed");
}

TEST(SeveralRanksOnDoubles, AStepInsideAGroupIsNeverTakenForTheWholeJob) {
  const auto warnings = warnings_of([] {
    Job job = nccl_job(0.1);
    job.bar("work").add();
    EXPECT_TRUE(eventually([&] {
      must(ncclGroupStart());
      nccl::step(job, world.stream);
      must(ncclGroupEnd());
      return world.sum(job.status().state == State::stale ? 1 : 0) == world.size;
    }));
    job.close();
    EXPECT_THAT(job.status().bars, IsEmpty());
  });
  EXPECT_GE(
      world.sum(warnings.size() == 1 && warnings[0].find("inside a group") != std::string::npos),
      1);
}

// A rank that did not notice would wait for ever for the others, which have given up.
TEST(SeveralRanksOnDoubles, EveryRankNoticesAStepInsideAGroupAlsoWithNothingNewToSend) {
  const auto warnings = warnings_of([] {
    Job job = nccl_job(std::nullopt, 60);
    Hold hold;
    nccl::step(job, world.stream);
    must(ncclGroupStart());
    nccl::step(job, world.stream);
    must(ncclGroupEnd());
    std::this_thread::sleep_for(std::chrono::milliseconds(200));  // the first Record gets staged
    hold.release();
    EXPECT_TRUE(eventually([&] { return job.status().state == State::stale; }));
    EXPECT_EQ(world.sum(1), world.size);
    job.close();
  });
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("inside a group")));
}

}  // namespace
}  // namespace rankbar
