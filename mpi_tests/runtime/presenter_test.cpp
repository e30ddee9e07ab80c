#include "runtime/presenter.hpp"

#include <gmock/gmock.h>

#include "support/fake_clock.hpp"
#include "support/fake_setup.hpp"
#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

/// Its view is the rank's own snapshot, with the coverage that a test gives it.
struct ScriptedExchange : Exchange {
  explicit ScriptedExchange(LocalState& state) : local(state) {}

  Result step(const Input& /*input*/) override { return {}; }
  void end(bool /*after_fault*/) noexcept override {}
  JobView view(double /*now*/) override {
    ++views;
    if (fails) throw std::runtime_error("no view");
    return {local.own({}), coverage};
  }

  LocalState& local;
  Coverage coverage;
  int views = 0;
  bool fails = false;
};

struct RecordingOutput : Output {
  explicit RecordingOutput(std::vector<Status>& into) : shown(into) {}
  void show(const Status& status) override { shown.push_back(status); }
  std::vector<Status>& shown;
};

struct PresentedRank {
  explicit PresentedRank(const std::function<void(Setup&)>& change = [](Setup&) {}) {
    Setup setup = fake_setup(clock, 0, 1);
    change(setup);
    presenter.emplace(setup, state, exchange);
    presenter->outputs().add(std::make_unique<RecordingOutput>(shown));
  }

  /// Calls `each` ten times a second.
  void run_for(
      int seconds, const std::function<void()>& each = [] {}) {
    for (int i = 0; i < 10 * seconds; ++i) {
      local.set_time(clock->time += 0.1);
      each();
      presenter->present_if_due(false);
      presenter->outputs().drain(60);
    }
  }
  void end(State last) {
    presenter->present(last);
    presenter->outputs().drain(60);
  }
  std::vector<std::string> alert_kinds() const {
    std::vector<std::string> kinds;
    for (const Alert& alert : presenter->status().alerts) kinds.push_back(alert.kind);
    return kinds;
  }

  const std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  LoneRank local;
  LocalState state{local.registry(), 0, 20};
  ScriptedExchange exchange{state};
  std::vector<Status> shown;
  std::optional<Presenter> presenter;
};

TEST(Presenter, StatusOnlyReadsWhatWasPublishedAndSaysHowOldThatIs) {
  PresentedRank rank([](auto& setup) { setup.config.time_limit = 100; });
  const Bar bar = rank.local.bar("work");
  bar.add(3);
  rank.presenter->present();
  rank.presenter->outputs().drain(60);
  const int views = rank.exchange.views;
  bar.add(4);
  rank.clock->time = 7;
  const Status status = rank.presenter->status();
  EXPECT_EQ(rank.exchange.views, views);
  EXPECT_EQ(status.bars.at(0).count, 3);
  EXPECT_EQ(std::tuple(status.elapsed, status.age, status.time_left), std::tuple(7.0, 7.0, 93.0));
}

TEST(Presenter, ShowsANewRoundEarlyButNotMoreThanTwiceAnInterval) {
  PresentedRank rank;
  const auto presents_at = [&](double time, bool has_new_view) {
    const int before = rank.exchange.views;
    rank.clock->time = time;
    rank.presenter->present_if_due(has_new_view);
    rank.presenter->outputs().drain(60);
    return rank.exchange.views > before;
  };
  EXPECT_TRUE(presents_at(1, false));
  EXPECT_FALSE(presents_at(1.2, false));
  EXPECT_TRUE(presents_at(1.2, true));
  EXPECT_FALSE(presents_at(1.25, true));
  EXPECT_TRUE(presents_at(1.31, false));
}

TEST(Presenter, ShowsNoFramesBetweenTheRoundsOfAnOlderJob) {
  PresentedRank rank;
  const auto frames_in_ten_seconds = [&](std::optional<double> round_interval) {
    rank.exchange.coverage.round_interval = round_interval;
    rank.shown.clear();
    rank.run_for(10);
    return static_cast<double>(rank.shown.size());
  };
  // The test wakes the presenter every 0.1 s, which rounds its timer up.
  EXPECT_NEAR(frames_in_ten_seconds(std::nullopt), 10 / 0.3, 2);
  EXPECT_NEAR(frames_in_ten_seconds(0.4), 10 / 0.5, 2);
  EXPECT_NEAR(frames_in_ten_seconds(60), 10 / 0.5, 2);
}

TEST(Presenter, AStallTakesAwayRateAndEtaUntilTheJobMovesAgain) {
  PresentedRank rank;
  const Bar bar = rank.local.bar("work", {.total = 10000});
  rank.run_for(10, [&] { bar.add(); });
  EXPECT_NEAR(rank.shown.back().bars.at(0).eta.value(), 990, 30);
  rank.run_for(19);
  EXPECT_THAT(rank.alert_kinds(), testing::IsEmpty());
  rank.run_for(3);
  EXPECT_THAT(rank.alert_kinds(), testing::ElementsAre("stalled"));
  EXPECT_FALSE(rank.shown.back().bars.at(0).eta || rank.shown.back().bars.at(0).rate);
  rank.run_for(5, [&] { bar.add(); });
  EXPECT_THAT(rank.alert_kinds(), testing::IsEmpty());
  EXPECT_TRUE(rank.shown.back().bars.at(0).eta);
}

TEST(Presenter, AViewThatLacksRanksRaisesNoStallAndLosesItsEtaWhenItIsOld) {
  PresentedRank rank;
  const Bar bar = rank.local.bar("work", {.total = 10000});
  rank.run_for(10, [&] { bar.add(); });
  rank.exchange.coverage.complete = false;
  rank.run_for(40, [&] { rank.exchange.coverage.age += 0.1; });
  EXPECT_THAT(rank.alert_kinds(), testing::IsEmpty());
  EXPECT_NEAR(rank.shown.back().age, 40, 0.5);
  EXPECT_FALSE(rank.shown.back().bars.at(0).eta);
}

TEST(Presenter, AStatusThatHasNotBeenRenewedForLongHasNoRateOrEta) {
  PresentedRank rank;
  const Bar bar = rank.local.bar("work", {.total = 10000});
  rank.run_for(10, [&] { bar.add(); });
  EXPECT_TRUE(rank.presenter->status().bars.at(0).eta);
  rank.clock->time += 21;
  const BarStatus old = rank.presenter->status().bars.at(0);
  EXPECT_FALSE(old.eta || old.rate);
}

TEST(Presenter, OnlyRank0RaisesAlerts) {
  PresentedRank rank([](auto& setup) { setup.launch.rank = 1; });
  const Bar bar = rank.local.bar("work", {.total = 5});
  rank.run_for(5, [&] { bar.add(); });
  EXPECT_GT(rank.presenter->status().bars.at(0).count, 5);
  EXPECT_THAT(rank.alert_kinds(), testing::IsEmpty());
}

TEST(Presenter, TheLastStatusIsShownOnceAndNeverChanges) {
  PresentedRank rank;
  rank.local.bar("work", {.total = 2}).add(2);
  rank.local.registry()->close();
  rank.end(State::done);
  const std::string last = to_json(rank.presenter->status());
  rank.run_for(5);
  rank.end(State::done);
  ASSERT_EQ(rank.shown.size(), 1U);
  EXPECT_EQ(rank.shown[0].state, State::done);
  EXPECT_EQ(to_json(rank.presenter->status()), last);
}

TEST(Presenter, AJobIsNotDoneUnlessEveryRankWasHeardClosing) {
  PresentedRank rank([](auto& setup) { setup.launch.ranks = 2; });
  rank.local.registry()->close();
  rank.end(State::done);
  EXPECT_EQ(rank.shown.back().state, State::stale);
}

TEST(Presenter, AFaultIsOneWarningAndTheStatusGrowsOld) {
  testing::internal::CaptureStderr();
  PresentedRank rank;
  rank.exchange.fails = true;
  rank.run_for(5);
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::MatchesRegex("[^\n]* no view; progress may be out of date\n"));
  EXPECT_NEAR(rank.presenter->status().age, 5, 1e-6);
}

TEST(Presenter, ASuspensionOfTheRankIsTakenForNeitherSlowWorkNorAStall) {
  PresentedRank rank([](auto& setup) { setup.config.time_limit = 160; });
  rank.clock->watch_for_suspensions();
  rank.local.take_suspensions_from(rank.clock);
  const Bar bar = rank.local.bar("work", {.total = 1000});
  rank.run_for(2, [&] { bar.add(); });
  rank.clock->time += 40;
  rank.shown.clear();
  rank.run_for(10, [&] { bar.add(); });
  for (const Status& status : rank.shown) {
    EXPECT_NEAR(status.bars.at(0).eta.value_or(0), 140 - status.elapsed, 5);
    EXPECT_THAT(status.alerts, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace rankbar::detail
