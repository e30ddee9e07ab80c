#include <gtest/gtest.h>

#include "status/epochs.hpp"
#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

/// One step a second, toward a target of 1e-6, with a limit of 10,000 steps.
template <class Residual>
VirtualJob converging(Residual residual_at) {
  return job_of(1, [=, solver = SolverState{}](int, double time) mutable {
    const Count step = items_by(time, 1);
    solver.update(real(step), {{residual_at(real(step)), 1e-6, 10'000}});
    PassSample pass{.work = Work::lockstep, .added = step};
    pass.solver = solver;
    return pass;
  });
}

TEST(EtaSolver, FollowsTheResidualAndNotTheLimit) {
  VirtualJob job = converging([](double step) { return std::pow(10, -step / 20); });
  for (const double time : {20, 60, 100}) {
    job.run_until(time);
    const BarStatus bar = job.first_bar();
    EXPECT_LT(bar.eta_low.value_or(999), 120 - time);
    EXPECT_GT(bar.eta_high.value_or(0), 120 - time);
    EXPECT_LT(bar.eta.value_or(999), 200);
  }
}

TEST(EtaSolver, ALevelResidualPutsTheEndFurtherOff) {
  VirtualJob job = converging([](double step) { return std::pow(10, -std::min(step, 40.0) / 20); });
  job.run_until(40);
  const double before = job.first_bar().eta.value_or(999);
  job.run_until(200);
  EXPECT_GT(job.first_bar().eta.value_or(0), 3 * before);
}

TEST(EtaSolver, ACostThatHasRisenIsNotAveragedAway) {
  // The first 500 steps take a second each, and the other 500 take three.
  VirtualJob job = job_of(1, [](int, double time) {
    return PassSample{.work = Work::lockstep,
                      .total = 1000,
                      .added = items_by(time < 500 ? time : 500 + (time - 500) / 3, 1)};
  });
  job.run_until(1100);
  EXPECT_NEAR(job.first_bar().eta.value_or(0), 900, 130);
}

TEST(EtaSolver, AnAnnouncedPauseCountsAfterItsFirstTime) {
  // 50 s of evaluation follow each 100 of the 950 steps.
  VirtualJob job = job_of(1, [](int, double time) {
    const double cycles = std::floor(time / 150);
    PassSample pass{.work = Work::lockstep,
                    .total = 950,
                    .added = items_by(100 * cycles + std::min(100.0, time - 150 * cycles), 1)};
    pass.planned_pauses[0] = {100, 20, 100};
    return pass;
  });
  job.run_until(50);
  EXPECT_GT(job.first_bar().eta_high.value_or(0), 1350);
  job.run_until(170);
  expect_within_5_percent(job.first_bar().eta, 1230);
}

TEST(EtaSolver, ALabelThatCountsEpochsGivesTheEtaOfTheJob) {
  const auto eta_with = [](const char* label) {
    Status status;
    BarStatus& bar = status.bars.emplace_back();
    bar.label = label;
    bar.fraction = 0.5;
    bar.eta = bar.elapsed = status.elapsed = 10;
    add_eta_of_all_epochs(status);
    return status.eta;
  };
  EXPECT_EQ(eta_with("Epoch 1/4"), 70);
  EXPECT_EQ(eta_with("train, epoch: [2/4]"), 50);
  EXPECT_EQ(eta_with("Epoch 3"), std::nullopt);
  EXPECT_EQ(eta_with("shard 1/4"), std::nullopt);
}

}  // namespace
}  // namespace rankbar::detail
