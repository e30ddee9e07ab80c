#include "alerts/finding.hpp"

#include <gmock/gmock.h>

#include "link/update_table.hpp"
#include "output/frame.hpp"
#include "output/hardware_text.hpp"
#include "output/phrases.hpp"
#include "output/prometheus.hpp"
#include "support/virtual_job.hpp"

namespace rankbar::detail {
namespace {

/// Four ranks at work, which close after 100 s.
VirtualJob job_of_four() {
  return {4, [](int /*rank*/, RankSample& sample) {
            sample.bars = {VirtualJob::bar({.added = items_by(sample.time, 10)})};
            sample.closed = sample.time > 100;
          }};
}

Status status_with_gpus_at(const std::array<double, 4>& busy) {
  VirtualJob job = job_of_four();
  job.sense([&](int rank, HardwareSample& sample) {
    sample[Sensor::gpu] = busy.at(static_cast<std::size_t>(rank));
    sample[Sensor::cpu] = 1;
    sample[Sensor::read] = 8.8e7;
    sample[Sensor::write] = 300;
  });
  job.run_until(1);
  Status status;
  status.ranks = 4;
  status.bars = job.bars();
  status.hardware = summarize_hardware(job.merged());
  return status;
}

TEST(Hardware, HasTheRankAtEachExtremeAndCoversOnlyTheRanksThatMeasure) {
  VirtualJob job = job_of_four();
  job.sense([](int rank, HardwareSample& sample) {
    if (rank > 0)
      sample[Sensor::gpu] = std::array{0.0, 0.5, 0.75, 0.25}.at(static_cast<std::size_t>(rank));
  });
  job.run_until(1);
  const auto readings = summarize_hardware(job.merged());
  ASSERT_EQ(readings.size(), 1);
  EXPECT_THAT(readings.at("gpu"), testing::FieldsAre(0.25, 0.5, 0.75, 3, 2, 3));
}

TEST(Hardware, IsRecentWhileARankRunsAndTheMeanOnceItHasClosed) {
  VirtualJob job = job_of_four();
  for (int second = 1; second <= 100; ++second) {
    job.sense([&](int /*rank*/, HardwareSample& sample) {
      sample[Sensor::cpu] = second <= 75 ? 1 : 0;
      if (second < 100) sample[Sensor::gpu] = 1;
    });
  }
  job.run_until(100, 10);
  EXPECT_LT(summarize_hardware(job.merged()).at("cpu").mean, 0.01);
  EXPECT_FALSE(summarize_hardware(job.merged()).contains("gpu"));
  job.run_until(101);
  EXPECT_EQ(summarize_hardware(job.merged()).at("cpu").mean, 0.75);
}

TEST(Hardware, LeavesOutARankThatHasFallenSilent) {
  Labels labels;
  RankLocations locations;
  UpdateTable table(2, labels, locations);
  for (const int rank : {0, 1}) {
    RankMeter meter(rank, std::nullopt);
    HardwareSample sample{.seconds = 1};
    sample[Sensor::cpu] = rank + 1;
    meter.observe(sample);
    table.put(update_of(rank, meter.write({}), labels), 0);
  }
  const auto cpu = [&] {
    table.merge_changes(nullptr);
    return summarize_hardware(table.view(1, 5, nullptr, 0).merged).at("cpu");
  };
  EXPECT_EQ(cpu().ranks, 2);
  table.set_silent({0});
  EXPECT_THAT(cpu(), testing::FieldsAre(2, 2, 2, 1, 1, 1));
}

TEST(Hardware, IsShownOnlyWhileGpusAreShortOfWork) {
  EXPECT_EQ(hardware_text(status_with_gpus_at({0.9, 0.95, 0.8, 1})), "");
  EXPECT_EQ(hardware_text(status_with_gpus_at({0.12, 0.12, 0.12, 0.12})),
            "GPU 12%, CPU 100%, reading 88MB/s");

  Status status = status_with_gpus_at({1, 1, 0.2, 1});
  const auto explains = testing::HasSubstr("GPU 80% (20% on rank 2), CPU 100%");
  EXPECT_THAT(Frame({}).draw(status, {100, 10}), testing::Contains(explains));
  EXPECT_THAT(progress_text(status.bars[0], {}, status), explains);
  EXPECT_THAT(to_prometheus(status),
              testing::ContainsRegex(R"(hardware_rank.*"gpu",of_ranks="min". 2)"));
  status.ranks = 5;
  EXPECT_THAT(hardware_text(status), testing::EndsWith("GPUs of 4 of 5 ranks"));
  status.bars[0].finished = 1;
  EXPECT_EQ(hardware_text(status), "");
}

}  // namespace
}  // namespace rankbar::detail
