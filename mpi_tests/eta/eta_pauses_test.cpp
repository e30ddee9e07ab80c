#include <gtest/gtest.h>

#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

/// 1,000 steps of a second, with `worked(time)` of them done.
template <class Worked>
VirtualJob training(Work work, Worked worked) {
  return job_of(2, [=](int, double time) {
    return PassSample{.work = work,
                      .total = work == Work::queue ? 2000 : 1000,
                      .added = items_by(worked(time), 1)};
  });
}

/// With 50 s of validation after each 100 steps.
double validated(double time) {
  const double cycles = std::floor(time / 150);
  return 100 * cycles + std::min(100.0, time - 150 * cycles);
}

TEST(EtaPauses, ThoseThatRecurAreCounted) {
  for (const Work work : {Work::shard, Work::lockstep}) {
    VirtualJob job = training(work, validated);
    job.run_until(300);
    expect_within_5_percent(job.first_bar().eta, 1150);
    job.run_until(1400, 0.2,
                  [&] { expect_within_5_percent(job.first_bar().eta, 1450 - job.time()); });
  }
}

TEST(EtaPauses, ThoseThatRecurSlowAQueue) {
  VirtualJob job = training(Work::queue, validated);
  job.run_until(350);
  expect_within_5_percent(job.first_bar().eta, 1100);
}

TEST(EtaPauses, TwoKindsAreBothCounted) {
  // 20 s after each 50 steps, and 100 s more after each 200.
  VirtualJob job = training(Work::lockstep, [](double time) {
    const double cycle = std::min(std::fmod(time, 380), 279.0);
    return 200 * std::floor(time / 380) + 50 * std::floor(cycle / 70) +
           std::min(50.0, std::fmod(cycle, 70));
  });
  job.run_until(800);
  expect_within_5_percent(job.first_bar().eta, 1000 + 19 * 20 + 4 * 100 - 800);
}

TEST(EtaPauses, OneLongOutageIsNotExpectedAgain) {
  for (const Work work : {Work::shard, Work::queue, Work::lockstep}) {
    for (const double start : {100.0, 400.0}) {
      VirtualJob job =
          training(work, [=](double time) { return time - std::clamp(time - start, 0.0, 300.0); });
      job.run_until(start + 302);
      job.run_until(1200, 0.2,
                    [&] { expect_within_5_percent(job.first_bar().eta, 1300 - job.time()); });
    }
  }
}

TEST(EtaPauses, AnEarlyOneThatDoesNotRecurIsForgotten) {
  VirtualJob job = training(Work::lockstep,
                            [](double time) { return time - std::clamp(time - 100, 0.0, 20.0); });
  job.run_until(240);
  expect_within_5_percent(job.first_bar().eta, 780);
}

TEST(EtaPauses, AJobThatStopsDoesNotCountDownAndItsRateFalls) {
  for (const Work work : {Work::shard, Work::queue, Work::lockstep}) {
    VirtualJob job = training(work, [](double time) { return std::min(time, 900.0); });
    job.run_until(900);
    const BarStatus before = job.first_bar();
    job.run_until(1500, 0.2, [&] { EXPECT_GT(job.first_bar().eta, 95); });
    EXPECT_GT(job.first_bar().eta, before.eta);
    EXPECT_LT(job.first_bar().rate, before.rate.value_or(0) / 10);
  }
}

/// Ten epochs of 100 steps of a second, after `warm_up` and each followed by `validation`.
VirtualJob epochs(double warm_up, double validation, int ranks = 2) {
  return {ranks, [=](int /*rank*/, RankSample& sample) {
            const double length = 100 + validation;
            const double time = std::max(0.0, sample.time - warm_up);
            const Count epoch = items_by(time, 1 / length);
            const double start = static_cast<double>(epoch) * length;
            const auto inner = [&](const char* name, double offset, double steps) {
              BarSample& bar = sample.bars.emplace_back(VirtualJob::bar(
                  {.pass = epoch + 1,
                   .total = to_count(steps),
                   .added = items_by(std::min(time - start - offset, steps), 1),
                   .opened_at = start + offset == 0 ? 0.01 : warm_up + start + offset}));
              bar.key = key_of(NameKind::bar, name);
              if (time - start >= offset + steps)
                bar.latest.ended_at = warm_up + start + offset + steps;
            };
            sample.bars = {VirtualJob::bar({.total = 10, .added = epoch})};
            inner("steps", 0, 100);
            if (time - start >= 100) inner("validate", 100, validation);
          }};
}

TEST(EtaEpochs, TheStepsGiveASteadyWholeRunEtaFromTheFirstEpochOn) {
  for (const int ranks : {1, 32}) {
    VirtualJob job = epochs(60, 0, ranks);
    job.run_until(70);
    job.run_until(1030, 1,
                  [&] { expect_within_5_percent(job.first_bar().eta, 1060 - job.time()); });
  }
}

TEST(EtaEpochs, ValidationCountsOnceItHasBegun) {
  VirtualJob job = epochs(0, 30);
  job.run_until(105);
  job.run_until(1270, 0.2,
                [&] { expect_within_5_percent(job.first_bar().eta, 1300 - job.time()); });
}

TEST(EtaEpochs, AnOutageInTheFirstIsNotExpectedInEach) {
  VirtualJob job(1, [](int /*rank*/, RankSample& sample) {
    const double worked = sample.time - std::clamp(sample.time - 40, 0.0, 200.0);
    sample.bars = {VirtualJob::bar({.total = 10}),
                   VirtualJob::bar({.total = 100, .added = items_by(worked, 1)})};
    sample.bars[1].key = key_of(NameKind::bar, "steps");
  });
  job.run_until(140);
  expect_within_5_percent(job.first_bar().eta, 960 + wait_after(100));
  job.run_until(260);
  expect_within_5_percent(job.first_bar().eta, 940);
}

TEST(EtaEpochs, ABarBesideAnotherKeepsItsOwnPace) {
  VirtualJob job(1, [](int /*rank*/, RankSample& sample) {
    sample.bars = {
        VirtualJob::bar({.total = 100, .added = items_by(sample.time, 0.5)}),
        VirtualJob::bar({.total = 5000, .added = items_by(sample.time, 10), .opened_at = 0.1})};
    sample.bars[1].key = key_of(NameKind::bar, "beside");
  });
  job.run_until(10);
  expect_within_5_percent(job.first_bar().eta, 190);
}

}  // namespace
}  // namespace rankbar::detail
