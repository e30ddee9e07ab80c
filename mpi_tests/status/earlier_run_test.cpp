#include <gmock/gmock.h>

#include "record/numbers.hpp"
#include "status/status_builder.hpp"
#include "support/virtual_job.hpp"

namespace rankbar::detail {
namespace {

/// One run of a lockstep bar of 1000 steps, as rank 0 sees it.
struct RememberedRun {
  Profile profile;
  std::vector<Status> statuses;  // one a second
};

/// Steps take `pace` seconds, and there is a pause of `pause` seconds at step 600.
RememberedRun run_with_pause(double pace, double pause, const Profile* earlier = nullptr,
                             std::optional<double> stall_after = std::nullopt) {
  const double end = 1000 * pace + pause;
  VirtualJob job(
      2,
      [&](int /*rank*/, RankSample& sample) {
        const double working = sample.time - std::clamp(sample.time - 600 * pace, 0.0, pause);
        sample.bars = {
            VirtualJob::bar({.work = Work::lockstep,
                             .total = 1000,
                             .added = items_by(working, 1 / pace),
                             .ended_at = sample.time >= end ? std::optional(end) : std::nullopt})};
      },
      stall_after);
  ProfileRecorder recorder;
  std::optional<ProfileFollower> follower;
  if (earlier != nullptr) follower.emplace(*earlier);
  const auto expect = [&](const std::optional<JobProgress>& progress) {
    recorder.observe(job.time(), progress.value());
    return follower ? follower->observe(job.time(), *progress) : std::nullopt;
  };
  StatusBuilder builder;
  RememberedRun run;
  job.run_until(end, 1, [&] {
    Status header;
    header.elapsed = job.time();
    header.ranks = job.ranks();
    run.statuses.push_back(
        builder.build(header, {{job.merged(), {}}, job.labels(), {}, {}, stall_after, {}, expect},
                      StatusBuilder::Mode::update_alerts));
  });
  run.profile = *recorder.profile();
  return run;
}

bool has_stalled(const RememberedRun& run) {
  return std::ranges::any_of(run.statuses, [](auto& status) { return !status.alerts.empty(); });
}

TEST(EarlierRun, ForeseesAPauseAtTheNewPace) {
  const RememberedRun first = run_with_pause(1, 400);
  const RememberedRun second = run_with_pause(2, 800, &first.profile);
  EXPECT_EQ(first.statuses[100].eta, std::nullopt);
  EXPECT_NEAR(second.statuses[0].eta.value(), 1400, 10);
  for (const std::size_t second_of_job : {300U, 1000U, 1700U, 2500U}) {
    const Status& status = second.statuses[second_of_job];
    EXPECT_NEAR(status.eta.value(), 2800 - status.elapsed, 40) << second_of_job;
    EXPECT_EQ(status.bars[0].eta, status.eta);
  }
}

TEST(EarlierRun, AKnownPauseIsNoStallUnlessItLastsTwiceAsLongOrTheUserSetsATimeout) {
  const RememberedRun first = run_with_pause(1, 400);
  EXPECT_TRUE(has_stalled(first));
  EXPECT_FALSE(has_stalled(run_with_pause(1, 500, &first.profile)));
  EXPECT_TRUE(has_stalled(run_with_pause(1, 500, &first.profile, 100)));
  const RememberedRun hung = run_with_pause(1, 2000, &first.profile);
  EXPECT_THAT(hung.statuses[600 + 790].alerts, testing::IsEmpty());
  EXPECT_EQ(hung.statuses[600 + 820].alerts.at(0).kind, "stalled");
  EXPECT_EQ(hung.statuses[600 + 820].eta, std::nullopt);
}

TEST(EarlierRun, AProfileStaysSmallOverAWeekOfPassesAndStillFindsItsPlace) {
  const auto at = [](int second) {
    return JobProgress{
        {"epoch",
         {.position = {1 + second / 100, false, real(second % 100)}, .length = 100, .ranks = 1}}};
  };
  constexpr int week = 604'800;
  ProfileRecorder recorder;
  for (int second = 0; second <= week; second += 30) recorder.observe(second, at(second));
  EXPECT_LE(recorder.profile()->bars.at("epoch").points.size(), Profile::most_points);
  ProfileFollower follower(*recorder.profile());
  for (int second = 0; second < week / 2; second += 30) follower.observe(second, at(second));
  EXPECT_NEAR(follower.observe(week / 2.0, at(week / 2)).value().left.value(), week / 2.0,
              week / 100.0);
}

}  // namespace
}  // namespace rankbar::detail
