#include "runs/kept_history.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "status/reading.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::detail {
namespace {

TEST(KeptHistory, StaysUnderFiveMegabytesForAWeekOfAThousandBarsAndKeepsItsAlerts) {
  const ScratchFolder folder;
  const std::filesystem::path path = folder.path / "history.jsonl";
  Status status;
  status.bars.resize(1000);
  for (BarStatus& bar : status.bars) bar.name = std::string(255, 'x');
  KeptHistory history;
  for (int second = 0; second <= 7 * 86'400; second += 10) {
    status.elapsed = second;
    status.alerts.clear();
    if (second % 5000 == 4990) status.alerts.push_back({"slow", {}, {}, "", second});
    history.add(path, status);
    ASSERT_LT(std::filesystem::file_size(path), 5'000'000);
  }
  std::ifstream file(path);
  std::vector<double> times;
  std::size_t alerts = 0;
  for (std::string line; std::getline(file, line);) {
    const Status written = status_from_json(line);
    times.push_back(written.elapsed);
    alerts += written.alerts.size();
  }
  EXPECT_EQ(alerts, 120);
  EXPECT_TRUE(std::ranges::is_sorted(times));
  EXPECT_LT(times.front(), 100);
  EXPECT_GT(times.back(), 598'000);
}

}  // namespace
}  // namespace rankbar::detail
