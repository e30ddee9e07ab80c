#include "output/log.hpp"

#include <gmock/gmock.h>

#include <functional>

namespace rankbar::detail {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Status status_at(double elapsed, std::int64_t pass = 1, State state = State::running) {
  Status status;
  status.elapsed = elapsed;
  status.ranks = 4;
  BarStatus& bar = status.bars.emplace_back();
  bar.name = "train";
  bar.unit = "it";
  bar.pass = pass;
  bar.state = state;
  bar.ranks = 4;
  bar.count = 54;
  bar.total = 100;
  bar.fraction = 0.54;
  if (pass > 1) bar.previous = {pass - 1, 100, 1};
  return status;
}

/// When lines are written in a day.
std::vector<double> times_of_lines(const std::function<Status(double)>& status) {
  Log log(60);
  std::vector<double> times;
  for (int tick = 0; tick <= 86400 * 5; ++tick) {
    times.insert(times.end(), log.progress(status(tick / 5.0)).size(), tick / 5.0);
  }
  return times;
}

TEST(Log, WritesSoonThenEveryMinuteAndAtMost1600TimesADay) {
  const std::vector<std::function<Status(double)>> jobs{
      [](double now) { return status_at(now); },
      [](double now) { return status_at(now, 1 + static_cast<int>(now / 10)); },
      [](double now) { return status_at(now, 1 + static_cast<int>(now * 1000), State::done); },
      [](double now) {
        Status status;
        status.elapsed = now;
        return status;
      }};
  for (const auto& job : jobs) {
    const std::vector<double> times = times_of_lines(job);
    EXPECT_LE(times.at(0), 5);
    EXPECT_LE(times.size(), 1600);
    EXPECT_GE(times.back(), 86400 - 60);
    EXPECT_EQ(std::ranges::adjacent_find(times, [](double a, double b) { return b - a > 60; }),
              times.end());
  }
}

TEST(Log, ReportsTheEndOfEachEpochOnce) {
  Log log(60);
  EXPECT_THAT(log.progress(status_at(0.2)), IsEmpty());
  EXPECT_THAT(log.progress(status_at(0.4, 2)), ElementsAre(HasSubstr("train: ended, 100 it")));
  EXPECT_THAT(log.progress(status_at(0.6, 2, State::done)),
              ElementsAre(HasSubstr("train #2: ended at 54%")));
  EXPECT_THAT(log.progress(status_at(0.8, 3)), IsEmpty());
}

TEST(Log, TheSummaryOfAShortPassSaysBothNumbers) {
  Status status = status_at(3, 1, State::done);
  status.state = State::done;
  EXPECT_THAT(Log(60).summary(status),
              ElementsAre(HasSubstr("ended at 54%, 54/100 it"), "job done after 3.0s on 4 ranks"));
}

TEST(Log, ReportsAStandstillAtOnceButNotASlowStep) {
  for (const bool unusual : {true, false}) {
    Log log(60);
    for (int second = 1; second < 70; ++second) log.progress(status_at(second));
    Status status = status_at(70);
    status.bars[0].quiet = 10;
    if (!unusual) status.bars[0].rate = 0.01;
    EXPECT_EQ(
        log.progress(status),
        std::vector<std::string>(unusual ? 1 : 0, "train: 54% 54/100 it, no progress for 10s"));
  }
}

TEST(Log, ReportsAnAlertOnceAndAgainWhenItClears) {
  Log log(60);
  Status status = status_at(1);
  status.alerts = {{"silent", {2}, {"n2"}, "rank 2 has been silent for 4s", 1}};
  EXPECT_THAT(log.alerts(status), ElementsAre("silent: rank 2 has been silent for 4s"));
  status.alerts[0].text = "rank 2 has been silent for 9s";
  EXPECT_THAT(log.alerts(status), IsEmpty());
  status.alerts.clear();
  EXPECT_THAT(log.alerts(status), ElementsAre(AllOf(HasSubstr("cleared"), HasSubstr("9s"))));
  EXPECT_THAT(log.alerts(status), IsEmpty());
}

TEST(Log, AJobThatIsDoneHasGotOverAStallButNotOverItsSlowRank) {
  Log log(60);
  Status status = status_at(1);
  status.alerts = {{"slow", {1}, {}, "rank 1 is slow", 1}, {"stalled", {}, {}, "no progress", 2}};
  log.alerts(status);
  status.alerts.clear();
  status.state = State::done;
  EXPECT_THAT(log.alerts(status), ElementsAre("cleared: stalled: no progress"));
}

TEST(Log, AnAlertThatEndsWithAnUnfinishedJobHasNotCleared) {
  for (const State end : {State::failed, State::stopped, State::stale}) {
    Log log(60);
    Status status = status_at(1);
    status.alerts = {{"slow", {2}, {"n2"}, "rank 2 holds the others up", 1}};
    EXPECT_EQ(log.alerts(status).size(), 1U);
    status.alerts.clear();
    status.state = end;
    EXPECT_THAT(log.alerts(status), IsEmpty());
  }
}

TEST(Log, LinesCarryLocalTimeAndTheJobsName) {
  EXPECT_EQ(log_line(1766638800.5, -12600, "a\nb", "x"),
            "2025-12-25T01:30:00-03:30 rankbar[a\\nb]: x\n");
}

}  // namespace
}  // namespace rankbar::detail
