// Progress that is not speed: skips, bursts, suspensions, and a source that stands still.

#include <gmock/gmock.h>

#include "alerts/alert_tracker.hpp"
#include "output/eta_text.hpp"
#include "status/bar_memory.hpp"
#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Skip, IsForgottenWithinTwoSecondsHoweverLongItTookAndWhateverCameBefore) {
  for (const Work work : {Work::shard, Work::queue, Work::lockstep}) {
    for (const double start_up : {0.0, 20.0}) {
      for (const double skipping : {0.01, 0.1, 1.0, 4.0}) {
        const double ranks = work == Work::lockstep ? 1 : 2;
        VirtualJob job = job_of(2, [=](int /*rank*/, double time) {
          time -= start_up;
          return PassSample{.work = work,
                            .total = work == Work::queue ? 2000 : 1000,
                            .added = std::min<Count>(900, items_by(time, 900 / skipping)) +
                                     items_by(time - skipping, 10)};
        });
        job.run_until(start_up + skipping + 2, 0.04);
        SCOPED_TRACE(testing::Message()
                     << static_cast<int>(work) << " " << start_up << " " << skipping);
        EXPECT_NEAR(job.first_bar().rate.value_or(0), 10 * ranks, ranks);
        EXPECT_NEAR(job.first_bar().eta.value_or(0), 8, 1);
      }
    }
  }
}

TEST(Skip, IsForgottenThoughAPauseFollowsIt) {
  VirtualJob job = job_of(1, [](int /*rank*/, double time) {
    return PassSample{.total = 1000,
                      .added = std::min<Count>(900, items_by(time, 900)) + items_by(time - 30, 10)};
  });
  job.run_until(32, 0.04);
  EXPECT_NEAR(job.first_bar().rate.value_or(0), 10, 1);
  EXPECT_NEAR(job.first_bar().eta.value_or(0), 8, 1);
}

TEST(Skip, IsNotARunOfSmallFilesWhoseBytesComeAsFastAsTheRest) {
  VirtualJob job = job_of(1, [](int /*rank*/, double time) {
    const Count small = std::min<Count>(900, items_by(time, 300));
    const Count large = items_by(time - 3, 3);
    return PassSample{
        .source = 30000, .added = small + large, .covered = real(small + 100 * large)};
  });
  job.run_until(20, 0.04);
  expect_within_5_percent(job.first_bar().eta, 80);
  EXPECT_EQ(job.merged().of<BarRecord>().begin()->second.value.latest.reals.skipped_items, 0);
}

TEST(Burst, GivesNoEtaUntilThereAreMore) {
  for (const double start : {0.0, 3.0}) {
    for (const double length : {0.001, 0.1, 0.25}) {
      VirtualJob job = job_of(1, [=](int /*rank*/, double time) {
        const double bursts = std::floor(std::max(0.0, time - start) / 9);
        const Count part = items_by(time - start - 9 * bursts, 800 / length);
        return PassSample{.total = 8000,
                          .added = 800 * to_count(bursts) + std::min<Count>(800, part)};
      });
      job.run_until(start + 8.9, 0.04, [&] { EXPECT_FALSE(job.first_bar().eta) << job.time(); });
      job.run_until(start + 46, 0.04);
      EXPECT_NEAR(job.first_bar().eta.value_or(0), 35, 12) << start << " " << length;
    }
  }
}

TEST(Suspension, LeavesTheRateTheEtaAndTheQuietAsTheyWere) {
  VirtualJob job(2, [](int /*rank*/, RankSample& sample) {
    const double worked = sample.time < 4 ? sample.time : sample.time - 59.8;
    sample.suspended = sample.time > 4 && sample.time < 63.1 ? 59.8 : 0;
    sample.bars = {VirtualJob::bar({.total = 1000, .added = items_by(worked, 10)})};
  });
  job.run_until(3);
  job.run_until(63, 60);
  job.run_until(66, 0.2, [&] {
    expect_within_5_percent(job.first_bar().eta, 159.8 - job.time());
    expect_within_5_percent(job.first_bar().rate, 20);
    EXPECT_LT(job.first_bar().quiet, 1);
  });
}

std::vector<std::string> findings_of(const VirtualJob& job,
                                     std::optional<double> stall_after = std::nullopt) {
  std::vector<std::string> texts;
  for (const Finding& finding :
       find_all({job.merged(), job.labels(), {}, job.ranks(), stall_after}, {}))
    texts.push_back(std::string(name_of(finding.kind)) + ": " + finding.text);
  return texts;
}

TEST(StuckSource, TakesTheEtaAwayAndRaisesAnAlertWhileTheStepsGoOn) {
  // The step of time falls at once, to nothing, or by half at every step.
  const std::vector<std::function<double(double)>> times_after{
      [](double steps) { return 1e-13 * steps; }, [](double /*steps*/) { return 0; },
      [](double steps) { return 1e-3 * (1 - std::pow(0.5, steps)); }};
  for (const auto& time_after : times_after) {
    VirtualJob job = job_of(4, [&](int /*rank*/, double time) {
      const Count steps = items_by(time, 100);
      const double reached =
          1e-3 * real(std::min<Count>(steps, 2000)) + time_after(std::max(0.0, real(steps - 2000)));
      return PassSample{.work = Work::lockstep,
                        .source = 20,
                        .added = steps,
                        .covered = reached,
                        .positions_given = static_cast<std::uint64_t>(steps)};
    });
    job.run_until(20);
    expect_within_5_percent(job.first_bar().eta, 180);
    job.run_until(24);
    EXPECT_FALSE(job.first_bar().eta || job.first_bar().total);
    EXPECT_THAT(findings_of(job), IsEmpty());
    job.run_until(52);
    EXPECT_THAT(findings_of(job), ElementsAre(HasSubstr("its source no longer advances")));
    EXPECT_NEAR(job.first_bar().fraction.value_or(0), 0.1, 0.001);
  }
}

/// Shards that take 200 steps a second, and whose time step collapses.
VirtualJob collapsing_after_3_seconds() {
  return job_of(2, [](int /*rank*/, double time) {
    const Count steps = items_by(time, 200);
    // A polled rank is sampled inside add(), before it has covered that step.
    const bool is_inside_add = time > 0.015 && time < 0.016;
    const Count covered = is_inside_add ? steps - 1 : steps;
    const Count healthy = std::min(covered, items_by(3, 200));
    return PassSample{.source = 25,
                      .added = steps,
                      .covered = 1e-3 * real(healthy) + 1e-13 * real(covered - healthy)};
  });
}

TEST(StuckSource, RaisesItsAlertAtTheUsersStallTimeout) {
  VirtualJob job = collapsing_after_3_seconds();
  job.run_until(8.6);
  EXPECT_FALSE(job.first_bar().eta);
  EXPECT_THAT(findings_of(job, 6), IsEmpty());
  job.run_until(9.4);
  EXPECT_THAT(findings_of(job, 6), ElementsAre(HasSubstr("its source no longer advances")));
}

TEST(StuckSource, IsNotTakenForASkipBecauseTwoEarlySamplesCameCloseTogether) {
  VirtualJob job = collapsing_after_3_seconds();
  job.run_until(0.0149, 0.0149);
  job.run_until(0.0151, 0.0002);  // so that one step seems to take no time
  job.run_until(7, 0.04, [&] {
    EXPECT_LT(job.first_bar().total, 1'000'000) << job.time();
    EXPECT_EQ(merged_pass(job).reals.skipped_items, 0) << job.time();
    EXPECT_THAT(findings_of(job), IsEmpty()) << job.time();
  });
}

TEST(StuckSource, IsNotOneLargeFileAmongSmallOnes) {
  VirtualJob job = job_of(1, [](int /*rank*/, double time) {
    const Count lines = items_by(time, 100);
    return PassSample{.source = 1e6, .added = lines, .covered = real(std::min<Count>(lines, 500))};
  });
  job.run_until(300);
  EXPECT_THAT(findings_of(job), IsEmpty());
}

TEST(Nesting, NeverShowsEpochsAsEndingBeforeTheirBatches) {
  // Three epochs of 100 batches, each slower than the last.
  constexpr std::array<double, 4> starts{0, 10, 30, 90};
  Key epochs = 0;
  VirtualJob job(2, [&](int /*rank*/, RankSample& sample) {
    const auto epoch = static_cast<std::size_t>(std::ranges::upper_bound(starts, sample.time) -
                                                starts.begin() - 1);
    BarSample outer = VirtualJob::bar({.total = 3, .added = static_cast<Count>(epoch)});
    outer.key = epochs;
    BarSample inner =
        VirtualJob::bar({.pass = static_cast<Count>(epoch) + 1,
                         .total = 100,
                         .added = items_by(sample.time - starts.at(epoch),
                                           100 / (starts.at(epoch + 1) - starts.at(epoch))),
                         .opened_at = starts.at(epoch) + 0.001});
    inner.first_opened = 0.001;
    sample.bars = {outer, inner};
  });
  epochs = job.name(NameKind::bar, "epochs");
  int compared = 0;
  job.run_until(89, 0.2, [&] {
    const std::vector<BarStatus> bars = job.bars();
    if (!bars.at(0).eta || !bars.at(1).eta) return;
    ++compared;
    EXPECT_GE(bars[0].eta, bars[1].eta) << job.time();
    EXPECT_GE(bars[0].eta_high, bars[1].eta_high) << job.time();
  });
  EXPECT_GT(compared, 400);
}

TEST(Nesting, IsNotTwoBarsThatAdvanceSideBySide) {
  Key brief = 0;
  VirtualJob job(1, [&](int /*rank*/, RankSample& sample) {
    BarSample first = VirtualJob::bar({.total = 200, .added = items_by(sample.time, 10)});
    first.key = brief;
    BarSample second =
        VirtualJob::bar({.total = 9000, .added = items_by(sample.time, 10), .opened_at = 0.1});
    second.first_opened = 0.1;
    sample.bars = {first, second};
  });
  brief = job.name(NameKind::bar, "brief");
  job.run_until(10);
  expect_within_5_percent(job.first_bar().eta, 10);
}

TEST(Nesting, SurvivesTheRoundingOfTheFigures) {
  std::vector<BarStatus> bars(2);
  bars[1].name = "inner";
  bars[0].eta = 20;
  EtaWriters writers;
  writers.write(bars);
  bars[0].eta = bars[1].eta = 21;
  const std::vector<EtaText> texts = writers.write(bars);
  EXPECT_EQ(std::pair(texts[0].figure, texts[1].figure),
            (std::pair<std::string, std::string>("21s", "21s")));
}

TEST(Skip, IsNoPartOfTheRateInTheLastLine) {
  VirtualJob job = job_of(2, [](int /*rank*/, double time) {
    return PassSample{.total = 1000,
                      .added = 900 + items_by(std::min(time, 10.0), 10),
                      .ended_at = time >= 10 ? std::optional(10.0) : std::nullopt};
  });
  job.run_until(10, 0.04);
  EXPECT_NEAR(job.first_bar().rate.value_or(0), 20, 2);
}

TEST(CountSetBack, KeepsTheTrueRateWhileItRunsAndAtItsEnd) {
  VirtualJob job = job_of(1, [](int /*rank*/, double time) {
    return PassSample{.total = 100,
                      .added = items_by(time < 10 ? time : std::min(time, 20.0) - 10, 10),
                      .ended_at = time >= 20 ? std::optional(20.0) : std::nullopt};
  });
  for (const double time : {13.0, 20.0}) {
    job.run_until(time, 0.1);
    EXPECT_NEAR(job.first_bar().rate.value_or(0), 10, 1) << time;
  }
}

TEST(RankThatHasJustEnded, StillCountsInTheRateOfTheLastSeconds) {
  BarMemory memory;
  std::vector<BarStatus> bars(1);
  bars[0].ranks = 2;
  bars[0].elapsed = 60;
  bars[0].state = State::running;
  const auto shown = [&](double now, int finished) {
    bars[0].finished = finished;
    bars[0].rate = 10 * (2 - finished);
    memory.update(now, bars);
    return bars[0].rate;
  };
  EXPECT_EQ(shown(60, 0), 20);
  EXPECT_EQ(shown(61, 1), 20);
  EXPECT_EQ(shown(72, 1), 10);
}

}  // namespace
}  // namespace rankbar::detail
