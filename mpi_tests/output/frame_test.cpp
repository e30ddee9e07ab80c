#include "output/frame.hpp"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <random>

#include "output/phrases.hpp"
#include "status/validity.hpp"

namespace rankbar::detail {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Status tokenizing(const std::string& name = "tokenize") {
  Status status;
  status.ranks = 64;
  BarStatus& bar = status.bars.emplace_back();
  bar.name = name;
  bar.unit = "docs";
  bar.pass = 1;
  bar.ranks = 64;
  bar.finished = 3;
  bar.count = 12'345'678;
  bar.total = 30'100'000;
  bar.estimated = true;
  bar.fraction = fraction_by_count(bar);
  bar.rate = 88000;
  bar.eta = 540;
  bar.eta_low = 480;
  bar.eta_high = 660;
  return status;
}

std::string first_line(const Status& status, int columns,
                       TerminalFeatures look = {.unicode = true}) {
  return Frame(look).draw(status, {columns, 10}).at(0);
}

std::string without_colour(std::string line) {
  for (std::size_t at = 0; (at = line.find("\033[")) != std::string::npos;)
    line.erase(at, line.find('m', at) - at + 1);
  return line;
}

RC_GTEST_PROP(Frame, IsNeverLargerThanTheTerminalAndHoldsNoControlByte,
              (std::uint64_t seed, const std::string& bytes)) {
  std::mt19937_64 random(seed);
  const auto below = [&](int limit) {
    return static_cast<int>(random() % static_cast<unsigned>(limit));
  };
  const auto count = [&] { return static_cast<std::int64_t>(random() >> (1 + below(63))); };
  const auto real = [&] { return std::pow(10.0, below(40) - 12) * below(10); };
  const auto text = [&] {
    const std::array<std::string, 8> pieces{"進捗", "a",         " ",  "e\u0301",
                                            "🙂", "\n\033[2J", "{}", bytes};
    std::string made;
    for (int i = below(12); i > 0; --i) made += pieces.at(random() % pieces.size());
    return made;
  };
  const TerminalFeatures look{below(2) == 0, below(2) == 0};
  Frame frame(look);
  for (int frames = 0; frames < 5; ++frames) {
    Status status;
    status.ranks = 1 + below(100000);
    status.age = real();
    for (int i = below(3); i > 0; --i) status.alerts.push_back({"slow", {}, {}, "rank " + text()});
    for (int i = below(9); i > 0; --i) {
      BarStatus& bar = status.bars.emplace_back();
      bar.name = text();
      bar.unit = text();
      bar.pass = count();
      bar.state = static_cast<State>(below(2) * below(5));
      bar.ranks = 1 + below(status.ranks);
      bar.finished = below(bar.ranks);
      bar.count = count();
      bar.elapsed = real();
      bar.estimated = below(2) == 0;
      if (below(3) > 0) bar.total = count();
      bar.fraction = fraction_by_count(bar);
      if (below(2) > 0) bar.quiet = real();
      if (below(3) > 0) bar.rate = real();
      if (below(3) > 0) bar.eta_high = 2 * *(bar.eta = 2 * *(bar.eta_low = real()));
      if (below(2) > 0) bar.counters[text()] = {count(), real()};
      if (below(2) > 0) bar.gauges[text()] = real();
    }
    const WindowSize room{1 + below(160), 1 + below(12)};
    const std::vector<std::string> lines = frame.draw(status, room);
    RC_ASSERT(std::ssize(lines) <= room.rows);
    RC_ASSERT(lines.empty() == (status.bars.empty() && status.alerts.empty() && status.age < 2));
    for (const std::string& line : lines) {
      const std::string shown = look.colour ? without_colour(line) : line;
      RC_ASSERT(width_of(shown) <= room.columns);
      RC_ASSERT(std::ranges::none_of(
          shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }));
    }
  }
}

TEST(Frame, SaysEverythingWhenThereIsRoom) {
  EXPECT_THAT(first_line(tokenizing(), 120),
              AllOf(HasSubstr("tokenize  41% ━━"), HasSubstr("12.3M/~30M docs  88k docs/s  ETA 9m"),
                    HasSubstr("61 running, 3 ended")));
}

TEST(Frame, KeepsTheNumbersLongerThanTheBarAndTheName) {
  std::string wide;
  for (int i = 0; i < 30; ++i) wide += "進";
  EXPECT_EQ(width_of(wide), 60);
  EXPECT_THAT(first_line(tokenizing(wide), 49),
              AllOf(HasSubstr("進"), HasSubstr("…"), HasSubstr("41%"), HasSubstr("12.3M/~30M"),
                    HasSubstr("ETA 9m"), Not(HasSubstr("━"))));
  EXPECT_THAT(first_line(tokenizing(wide), 22),
              AllOf(HasSubstr("12.3M/~30M"), HasSubstr("ETA 9m"), Not(HasSubstr("進"))));
}

TEST(Frame, IsPlainAsciiWithoutUnicodeAndColour) {
  for (const int columns : {30, 120}) {
    const std::string line = first_line(tokenizing("a rather long name"), columns, {});
    EXPECT_TRUE(std::ranges::all_of(line, [](char byte) { return byte >= ' '; })) << line;
  }
}

TEST(Frame, SaysWhatItDoesNotKnow) {
  Status status = tokenizing();
  status.age = 12;
  status.bars[0].ranks = 60;
  status.bars[0].counters["samples"] = {3200, 1280};
  EXPECT_THAT(Frame({}).draw(status, {79, 10}),
              testing::ElementsAre(HasSubstr("60 of 64 ranks"), HasSubstr("1.28k samples/s"),
                                   HasSubstr("data is 12s old")));
}

TEST(Percent, IsAHundredOnlyWhenAllIsCounted) {
  const auto percent = [](std::int64_t count, std::int64_t total, bool estimated = false) {
    BarStatus bar;
    bar.count = count;
    bar.total = total;
    bar.estimated = estimated;
    bar.fraction = fraction_by_count(bar);
    return percent_of(bar);
  };
  EXPECT_EQ(percent(999, 1000), "99%");
  EXPECT_EQ(percent(999'999'999'999'999'999, 1'000'000'000'000'000'000), "99%");
  EXPECT_EQ(percent(1000, 1000, true), "99%");
  EXPECT_EQ(percent(29, 100), "29%");
  EXPECT_EQ(percent(1000, 1000), "100%");
  EXPECT_EQ(percent(0, 0), "100%");
  EXPECT_EQ(percent(1001, 1000), ">100%");
  EXPECT_EQ(percent(120, 100), "120%");
}

}  // namespace
}  // namespace rankbar::detail
