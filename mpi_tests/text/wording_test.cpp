#include "text/wording.hpp"

#include <gtest/gtest.h>

namespace rankbar::detail {
namespace {

TEST(Wording, NumbersRollOverCleanlyAndCountsNeverRoundUp) {
  EXPECT_EQ(brief(999.6), "1k");
  EXPECT_EQ(brief(1280), "1.28k");
  EXPECT_EQ(brief(0.25), "0.25");
  EXPECT_EQ(brief_count(99999), "99999");
  EXPECT_EQ(brief_count(999'999), "999k");
  EXPECT_EQ(brief_count(12'399'999), "12.3M");
  EXPECT_EQ(brief_count(1'000'000'000'000'000'000), "1.00E");
}

TEST(Wording, DurationsAreSensibleAtEveryScale) {
  EXPECT_EQ(duration_text(0.004), "4ms");
  EXPECT_EQ(duration_text(59.7), "1m00s");
  EXPECT_EQ(duration_text(3599.9), "1h00m");
  EXPECT_EQ(duration_text(2 * 86400 + 4 * 3600), "2d04h");
  EXPECT_EQ(duration_text(3.6e21), "114Ty");
}

TEST(Wording, UsersTextStaysText) {
  EXPECT_EQ(printable("a\n\033[2J\"{}\xff進\xc2\x9b\xe2\x80\xae\xe2\x80\xac"),
            R"(a\n\x1b[2J"{}\xff進\u009b\u202e\u202c)");
}

}  // namespace
}  // namespace rankbar::detail
