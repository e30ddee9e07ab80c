// Every rank checks the final Status, which is exact on all of them. Failures use EXPECT, since a
// rank that left a test early would leave the others in a collective.

#include <gmock/gmock.h>

#include <atomic>
#include <chrono>
#include <rankbar/mpi.hpp>
#include <thread>

namespace rankbar {
namespace {

class Ranks : public testing::Test {
 protected:
  Ranks() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  static Job join(MPI_Comm comm = MPI_COMM_WORLD) {
    return mpi::join(comm, {.display = Display::off, .interval = 0.005});
  }

  static BarStatus final_bar(Job& job, const std::string& name) {
    job.close();
    for (const BarStatus& bar : job.status().bars) {
      if (bar.name == name) return bar;
    }
    ADD_FAILURE() << "no bar is named " << name;
    return {};
  }

  int rank = 0;
  int size = 0;
};

TEST_F(Ranks, FewerItemsThanRanksAndNoneAtAllEndAsDone) {
  Job job = join();
  const int mine = 3 / size + (rank < 3 % size ? 1 : 0);
  job.bar("few", {.total = mine}).add(mine);
  job.bar("none", {.total = 0}).finish();
  const BarStatus few = final_bar(job, "few");
  const BarStatus none = final_bar(job, "none");
  EXPECT_EQ(std::tuple(few.count, few.total, few.state, few.ranks),
            std::tuple(3, 3, State::done, size));
  EXPECT_EQ(std::tuple(none.count, none.total, none.state), std::tuple(0, 0, State::done));
  EXPECT_EQ(none.rate.value_or(0), 0);
  EXPECT_EQ(job.status().state, State::done);
}

TEST_F(Ranks, ALabelLastsForItsPassAndOneRankCanFailAPass) {
  Job job = join();
  job.bar("again").set_label("first");
  const Bar again = job.bar("again");
  const Bar bar = job.bar("load");
  bar.set_label("on rank " + std::to_string(rank));
  if (rank == size - 1) bar.fail();
  const BarStatus load = final_bar(job, "load");
  EXPECT_EQ(std::tuple(load.label, load.state, load.ranks),
            std::tuple("on rank " + std::to_string(rank), State::failed, size));
  EXPECT_EQ(final_bar(job, "again").label, "");
}

TEST_F(Ranks, CountsPastTheTotalAndShortOfItKeepBothNumbers) {
  Job job = join();
  job.bar("over", {.total = 100}).add(120);
  job.bar("short", {.total = 100}).add(54);
  const BarStatus over = final_bar(job, "over");
  const BarStatus cut_short = final_bar(job, "short");
  EXPECT_EQ(std::tuple(over.count, over.total, over.eta),
            std::tuple(120 * size, 100 * size, std::nullopt));
  EXPECT_EQ(std::tuple(cut_short.count, cut_short.total), std::tuple(54 * size, 100 * size));
  if (rank == 0) {
    EXPECT_THAT(job.status().alerts, testing::ElementsAre(testing::Field(&Alert::kind, "overrun")));
  }
}

TEST_F(Ranks, CountsBeyondADoublesPrecisionAreExact) {
  Job job = join();
  job.bar("huge").add((std::int64_t{1} << 53) + 1);
  EXPECT_EQ(final_bar(job, "huge").count, 9007199254740993 * size);
}

TEST_F(Ranks, ThreadsThatEndEarlyAndLateCallsLeaveTheSumExact) {
  Job job = join();
  const Bar bar = job.bar("threads");
  const Counter tokens = bar.counter("tokens");
  std::vector<std::thread> threads;
  for (int i = 1; i <= 8; ++i) {
    threads.emplace_back([&, i] {
      for (int n = 0; n < i * 20000; ++n) {
        const Phase working = job.phase("work");
        bar.add();
        tokens.add(3);
        if (n % 20000 == 0) std::ignore = job.status();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  bar.finish();
  bar.add();
  const BarStatus status = final_bar(job, "threads");
  EXPECT_EQ(status.count, 36 * 20000 * size);
  EXPECT_EQ(status.counters.at("tokens").count, 3 * status.count);
}

TEST_F(Ranks, EachKindOfWorkCountsItsOwnWay) {
  Job job = join();
  job.bar("shard", {.total = 50, .initial = 30}).add(rank + 1);
  BarOptions pool{.work = Work::queue};
  if (rank == size - 1) pool = {.work = Work::queue, .total = 500, .initial = 30};
  job.bar("queue", pool).add(rank + 1);
  {
    const Bar steps = job.bar("lockstep", {.work = Work::lockstep, .initial = 30});
    steps.set_total(50);
    steps.add(rank + 1);
    steps.gauge("loss").set(rank);
  }
  const int added = size * (size + 1) / 2;
  const auto numbers = [&](const char* name) {
    const BarStatus bar = final_bar(job, name);
    return std::pair(bar.count, bar.total.value_or(-1));
  };
  EXPECT_THAT(numbers("shard"), testing::Pair(30 * size + added, 50 * size));
  EXPECT_THAT(numbers("queue"), testing::Pair(30 + added, 500));
  EXPECT_THAT(numbers("lockstep"), testing::Pair(31, 50));
  EXPECT_EQ(final_bar(job, "lockstep").gauges.at("loss"), (size - 1) / 2.0);
}

TEST_F(Ranks, BarsMayBeOpenedInAnyOrderOrNever) {
  Job job = join();
  for (int i = 0; i < 12; ++i) job.bar("bar " + std::to_string((i + 5 * rank) % 12)).add(rank + 1);
  if (rank == size - 1) job.bar("last rank's", {.unit = "odd unit"}).counter("odd counter").add(7);
  for (int i = 0; i < 12; ++i)
    EXPECT_EQ(final_bar(job, "bar " + std::to_string(i)).count, size * (size + 1) / 2);
  const BarStatus lone = final_bar(job, "last rank's");
  EXPECT_EQ(std::tuple(lone.ranks, lone.state, lone.unit), std::tuple(1, State::done, "odd unit"));
  EXPECT_EQ(lone.counters.at("odd counter").count, 7);
}

TEST_F(Ranks, ARunningBarMarksATotalThatOnlySomeRanksKnow) {
  Job job = join();
  const Bar bar = job.bar("partly", {.total = rank == 0 ? std::optional(100) : std::nullopt});
  bar.add(10);
  const auto seen = [&] {
    const Status status = job.status();
    return !status.bars.empty() && status.bars[0].count == 10L * size &&
           status.bars[0].total == 100 * size && status.bars[0].estimated == (size > 1);
  };
  // Ranks that have seen it go on polling, or in polled mode the others never would.
  MPI_Request all_have_seen = MPI_REQUEST_NULL;
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  bool have_seen = false;
  for (int done = 0; done == 0; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    job.poll();
    if (all_have_seen != MPI_REQUEST_NULL) {
      MPI_Test(&all_have_seen, &done, MPI_STATUS_IGNORE);
    } else if (have_seen = seen(); have_seen || std::chrono::steady_clock::now() > give_up) {
      MPI_Ibarrier(MPI_COMM_WORLD, &all_have_seen);
    }
  }
  EXPECT_TRUE(have_seen);
  job.close();
}

TEST_F(Ranks, TheLastOfTenThousandPassesIsExact) {
  Job job = join();
  for (int pass = 1; pass <= 10000; ++pass) job.bar("epoch").add(pass);
  const BarStatus bar = final_bar(job, "epoch");
  EXPECT_EQ(std::pair(bar.pass, bar.count), std::pair(10000L, 10000L * size));
  EXPECT_EQ(bar.previous.value_or(PassSummary{}).count, 9999 * size);
}

TEST_F(Ranks, JobsOnSplitCommunicatorsAndOneAfterAnotherAreEachExact) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
  for (int turn = 1; turn <= 3; ++turn) {
    Job all = join();
    Job part = join(half);
    all.bar("work").add(turn);
    part.bar("work").add(100 * turn);
    EXPECT_EQ(final_bar(part, "work").count, 100 * turn * ((size + 1 - rank % 2) / 2));
    EXPECT_EQ(final_bar(all, "work").count, turn * size);
  }
  MPI_Comm_free(&half);
}

TEST_F(Ranks, CloseRacesHarmlesslyWithThreadsThatStillCount) {
  Job job = join();
  std::atomic<bool> stop{false};
  std::thread late([&] {
    while (!stop) {
      job.bar("late").add();
      std::ignore = job.status();
      std::this_thread::yield();
    }
  });
  job.bar("work").add(2);
  EXPECT_EQ(final_bar(job, "work").count, 2 * size);
  stop = true;
  late.join();
}

TEST_F(Ranks, NoMessageIsLeftForTheApplicationsNextCommunicator) {
  Job job = join();
  for (int pass = 0; pass < 20; ++pass) job.bar("work").add();
  job.close();
  MPI_Comm next = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &next);
  MPI_Barrier(next);
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, next, &found, MPI_STATUS_IGNORE);
  EXPECT_EQ(found, 0);
  MPI_Comm_free(&next);
}

TEST_F(Ranks, MisuseOfJoinThrows) { EXPECT_THROW(std::ignore = join(MPI_COMM_NULL), Error); }

}  // namespace
}  // namespace rankbar
