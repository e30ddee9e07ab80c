#include "cli/job_table.hpp"

#include <gmock/gmock.h>

namespace rankbar::cli {
namespace {

TEST(JobTable, AJobThatHasEndedIsListedByItsLongestBar) {
  ListedJob job;
  job.status.state = State::done;
  for (const auto& [name, seconds] : {std::pair("load", 2), {"train", 900}, {"save", 1}}) {
    BarStatus& bar = job.status.bars.emplace_back();
    bar.name = name;
    bar.state = State::done;
    bar.elapsed = seconds;
  }
  EXPECT_THAT(job_table({job}, std::nullopt).back(), testing::HasSubstr("train"));
}

}  // namespace
}  // namespace rankbar::cli
