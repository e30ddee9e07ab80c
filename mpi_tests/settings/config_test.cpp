#include "settings/config.hpp"
#include "settings/parsers.hpp"

#include <gmock/gmock.h>

namespace rankbar::detail {
namespace {

Config configured(const std::map<std::string, std::string>& environment,
                  const Settings& settings = {}) {
  return configure(settings, [&](const char* name) {
    return environment.contains(name) ? std::optional(environment.at(name)) : std::nullopt;
  });
}

TEST(Time, IsReadInEveryDocumentedForm) {
  const std::map<std::string, double> forms{
      {"90", 90},     {"90s", 90},    {"250ms", 0.25},      {"5m", 300},
      {"1.5h", 5400}, {"2d", 172800}, {"36:00:05", 129605}, {"1-02:03:04", 93784}};
  for (const auto& [text, seconds] : forms) EXPECT_EQ(parse_time(text), seconds) << text;
}

TEST(Time, IsRefusedWhenItIsAmbiguousOrNoTime) {
  for (const char* text : {"", "fast", "-1", "10:00", "1,5h", "5 apples", "nan", "inf", "1e999",
                           "0:61:00", "1-", "1:2:3:4"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

TEST(Settings, TheEnvironmentWinsOverCode) {
  const Config config =
      configured({{"RANKBAR_INTERVAL", "2s"}, {"RANKBAR_DISABLE", "0"}},
                 {.display = Display::log, .interval = 1, .status = "s.json", .disable = true});
  EXPECT_EQ(config.interval(), 2);
  EXPECT_FALSE(config.disable);
  EXPECT_EQ(config.display, Display::log);
  EXPECT_THAT(config.status.value(),
              testing::AllOf(testing::StartsWith("/"), testing::EndsWith("/s.json")));
}

TEST(Settings, OnlyTheDefaultIntervalGrows) {
  EXPECT_EQ(configured({}, {}).longest_interval(), 0.4);
  EXPECT_EQ(configured({{"RANKBAR_INTERVAL", "0.2s"}}, {}).longest_interval(), 0.2);
  EXPECT_EQ(configured({}, {.interval = 3}).longest_interval(), 3);
}

TEST(Settings, ABadOneIsNamedAndTakesItsDefault) {
  const Config config =
      configured({{"RANKBAR_INTERVAL", "fast"}, {"RANKBAR_DISPLAY", "fancy"}}, {.stall_after = -1});
  EXPECT_EQ(config.interval(), Config{}.interval());
  EXPECT_EQ(config.display, Display::automatic);
  EXPECT_FALSE(config.stall_after);
  EXPECT_EQ(config.given.at("RANKBAR_INTERVAL").complaint,
            R"(RANKBAR_INTERVAL="fast" is not a time from 1ms to 1h; try 0.5s)");
  EXPECT_THAT(config.given.at("RANKBAR_STALL_AFTER").complaint, testing::HasSubstr(R"("-1")"));
}

TEST(Time, IsReadAsPeopleWriteIt) {
  const std::map<std::string, double> times{
      {"1h30m", 5400},     {"90min", 5400}, {"1H", 3600},  {"1-12", 129600},
      {"1-12:30", 131400}, {" 5 m ", 300},  {"1m27s", 87}, {"2 hours 5 minutes", 7500},
      {"1d02h", 93600}};
  for (const auto& [text, seconds] : times) EXPECT_EQ(parse_time(text), seconds) << text;
  for (const char* text : {"1h30", "30m1h", "1h 1h", "h", "1-"})
    EXPECT_FALSE(parse_time(text)) << text;
}

}  // namespace
}  // namespace rankbar::detail
