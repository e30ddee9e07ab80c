#include "output/alert_command.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "support/fake_clock.hpp"

namespace rankbar::detail {
namespace {

TEST(AlertCommand, AFlappingAlertRunsItEverMoreSeldomAndDoesNotDelayAnotherKind) {
  const std::string path = testing::TempDir() + "alerts." + std::to_string(getpid());
  const auto clock = std::make_shared<FakeClock>();
  AlertCommand command("the test", "cat >> " + path, clock);
  Status status;
  for (int id = 1; clock->time < 86400; ++id, clock->time += 10) {
    status.alerts = {{"slow", {}, {}, "it flaps", id}};
    command.show(status);
  }
  status.alerts = {{"stalled", {}, {}, "it hangs", 0}};
  command.show(status);
  command.show(status);
  command.wait(60);
  std::ifstream file(path);
  std::map<bool, int> lines;
  for (std::string line; std::getline(file, line);)
    ++lines[line.find("it hangs") != std::string::npos];
  std::filesystem::remove(path);
  EXPECT_EQ(lines[false], 13);
  EXPECT_EQ(lines[true], 1);
}

}  // namespace
}  // namespace rankbar::detail
