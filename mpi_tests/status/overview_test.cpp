#include "status/overview.hpp"

#include <gmock/gmock.h>

#include "alerts/time_limit.hpp"
#include "status/reading.hpp"

namespace rankbar::detail {
namespace {

/// A task of 100 items at one a second.
Run task(ArrayTask which, State state, std::int64_t count) {
  Run run;
  run.status.state = state;
  run.status.task = which;
  BarStatus& bar = run.status.bars.emplace_back();
  bar.name = "work";
  bar.state = state;
  bar.count = count;
  bar.total = 100;
  bar.fraction = static_cast<double>(count) / 100;
  bar.elapsed = static_cast<double>(count);
  if (state == State::running) {
    bar.rate = 1;
    bar.eta = static_cast<double>(100 - count);
  }
  return run;
}

TEST(Array, EndsWhenItsWaitingTasksHaveHadTheirTurns) {
  const Status array =
      overview_of({task({1, 0, 8, 0}, State::done, 100), task({1, 1, 8, 0}, State::running, 90),
                   task({1, 2, 8, 0}, State::running, 30)});
  const BarStatus& bar = array.bars.at(0);
  EXPECT_EQ(std::tuple(bar.count, bar.total, bar.estimated, bar.rate),
            std::tuple(220, 800, true, 2));
  EXPECT_NEAR(bar.eta.value(), 10 + 3 * 100, 1e-6);
}

TEST(Array, HasNoEtaWhileNoTaskRuns) {
  const Status array = overview_of({task({1, 0, 8, 0}, State::done, 100)});
  EXPECT_EQ(array.state, State::idle);
  EXPECT_FALSE(array.bars.at(0).eta);
}

TEST(Array, ASmallerOneUnderTheSameNameRetriesAndAWholeOneStartsAfresh) {
  std::vector<detail::Run> runs{task({1, 0, 2, 0}, State::done, 100),
                                task({1, 1, 2, 0}, State::stale, 60),
                                task({5, 1, 1, 0}, State::done, 100)};
  EXPECT_EQ(overview_of(runs).state, State::done);
  EXPECT_EQ(overview_of(runs).bars.at(0).count, 200);
  runs.push_back(task({9, 0, 2, 0}, State::running, 3));
  EXPECT_EQ(overview_of(runs).bars.at(0).count, 3);
  EXPECT_EQ(overview_of(runs).tasks.value().not_started, 1);
}

TEST(Array, IsNotHiddenByATaskWhoseRank0IsLate) {
  detail::Run started = task({1, 0, 8, 0}, State::done, 100);
  started.status.job = "1";
  EXPECT_EQ(overview_of({started, {.status = {}, .written_at = 5}}).tasks.value().done, 1);
}

TEST(Steps, ThatRanSideBySideBothShowAndALaterOneReplacesThem) {
  const auto step = [](double began, double ended) {
    detail::Run run = task({}, State::done, 100);
    run.status.task.reset();
    run.status.elapsed = ended - began;
    run.written_at = ended;
    return run;
  };
  EXPECT_EQ(overview_of({step(0, 10), step(2, 12)}).bars.size(), 2);
  EXPECT_EQ(overview_of({step(0, 10), step(2, 12)}).elapsed, 12);
  EXPECT_EQ(overview_of({step(0, 10), step(2, 12), step(12, 15)}).bars.size(), 1);
}

TEST(Status, ComesBackWholeFromItsJson) {
  Status status = overview_of({task({1, 1, 8, 0}, State::running, 90)});
  status.task = {1, 2, 3, 4};
  status.time_left = 3;
  status.alerts = {{"a later kind", {1}, {"n1"}, "text", 4}};
  status.hardware["cpu"] = {0.1, 0.2, 0.3, 4, 5, 6};
  status.bars[0].counters["tokens"] = {36028797018963972, 2.5};
  status.bars[0].gauges["loss"] = -1.5;
  status.bars[0].previous = {1, 2, 3};
  status.bars[0].quiet = 0.5;
  status.bars[0].per_rank = {4, 5};
  status.bars[0].divisor = 1024;
  status.host = "n1";
  status.pid = 7;
  status.allocation = "1_2";
  status.attempt = 4;
  EXPECT_EQ(to_json(status_from_json(to_json(status))), to_json(status));
  EXPECT_EQ(status_from_json(to_json(status)).hardware.at("cpu").max_rank, 5);
}

TEST(Status, AStateFromALaterReleaseClaimsNeitherProgressNorAnEnd) {
  const char* json =
      R"({"schema": 1, "time": 1, "elapsed": 1, "age": 0, "state": "paused", "ranks": 1})";
  EXPECT_EQ(status_from_json(json).state, State::idle);
}

TEST(TimeLimit, SaysHowFarTheJobGetsAndWhatItNeeds) {
  const std::vector<BarStatus> bars = task({}, State::running, 20).status.bars;
  EXPECT_FALSE(find_time_limit(bars, 30, 81));
  EXPECT_EQ(
      find_time_limit(bars, 86400, 30).value().text,
      R"("work" will get to about 50% and will not finish in the 30s that the job has left; it needs --time=1-01:14:00)");
}

}  // namespace
}  // namespace rankbar::detail
