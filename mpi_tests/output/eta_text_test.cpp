#include "output/eta_text.hpp"

#include <gtest/gtest.h>

#include "support/eta_jobs.hpp"

namespace rankbar::detail {
namespace {

BarStatus with_eta(double eta, double low, double high) {
  BarStatus bar;
  bar.eta = eta;
  bar.eta_low = low;
  bar.eta_high = high;
  return bar;
}

std::string first_text(double eta, double low, double high) {
  const EtaText text = EtaWriter().write(with_eta(eta, low, high));
  return text.range.empty() ? text.figure : text.figure + " (" + text.range + ")";
}

double seconds_in(std::string text) {
  double seconds = 0;
  while (!text.empty()) {
    std::size_t digits = 0;
    const int number = std::stoi(text, &digits);
    seconds += number * (text[digits] == 'h' ? 3600 : (text[digits] == 'm' ? 60 : 1));
    text.erase(0, digits + 1);
  }
  return seconds;
}

TEST(EtaText, IsRoundedToWhatIsKnown) {
  EXPECT_EQ(first_text(547, 473, 668), "9m (8m-11m)");
  EXPECT_EQ(first_text(547, 543, 551), "9m10s");
  EXPECT_EQ(first_text(42.3, 42, 43), "42s");
  EXPECT_EQ(first_text(12345, 12000, 12600), "3h25m");
  EXPECT_EQ(first_text(12345, 5000, 40000), "3h30m (1h20m-11h)");
  EXPECT_EQ(first_text(0.2, 0.1, 0.4), "1s");
}

TEST(EtaText, AHugeOnePrintsSensibly) { EXPECT_EQ(first_text(3.6e21, 3.55e21, 3.65e21), "114Ty"); }

TEST(EtaText, IsEmptyWithoutAnEta) {
  EXPECT_EQ(EtaWriter().write({}).figure, "");
  EXPECT_EQ(first_text(NAN, 1, 2), "");
  EXPECT_EQ(first_text(120, NAN, INFINITY), "2m");
}

TEST(EtaText, OnlyCountsDownOnASteadyJobAndStaysNearTheEstimate) {
  for (const int ranks : {1, 8}) {
    std::vector<NoisyItems> items;
    items.reserve(static_cast<std::size_t>(ranks));
    for (int rank = 0; rank < ranks; ++rank) items.emplace_back(rank, 3000, 0.4, 0.2);
    VirtualJob job = job_of(ranks, [&](int rank, double time) {
      return items[static_cast<std::size_t>(rank)].at(time);
    });
    EtaWriter writer;
    job.run_until(60, 0.2, [&] { writer.write(job.first_bar()); });
    double shown = INFINITY;
    int rises = 0;
    job.run_until(560, 0.2, [&] {
      const BarStatus bar = job.first_bar();
      const double next = seconds_in(writer.write(bar).figure);
      rises += next > shown ? 1 : 0;
      shown = next;
      EXPECT_NEAR(shown, bar.eta.value_or(0), 0.12 * shown);
    });
    EXPECT_EQ(rises, 0);
  }
}

TEST(EtaText, RisesForARealChangeAndStartsAfreshWithEachPass) {
  EtaWriter writer;
  EXPECT_EQ(writer.write(with_eta(540, 480, 660)).figure, "9m");
  BarStatus bar = with_eta(590, 530, 710);
  EXPECT_EQ(writer.write(bar).figure, "9m");
  bar.pass = 2;
  EXPECT_EQ(writer.write(bar).figure, "10m");
  bar = with_eta(900, 840, 1020);
  bar.pass = 2;
  const EtaText text = writer.write(bar);
  EXPECT_EQ(text.figure, "15m");
  EXPECT_EQ(text.range, "14m-17m");
}

}  // namespace
}  // namespace rankbar::detail
