#include "cli/rank_table.hpp"

#include <gmock/gmock.h>

namespace rankbar::detail {
namespace {

TEST(RankTable, SlowRanksComeFirstAndTheirHostIsNamed) {
  std::vector<cli::RankState> ranks;
  for (int rank = 0; rank < 6; ++rank) {
    const double share = rank >= 4 ? 0.05 : 0.5;
    const RankRow row{"solve", "", 10, 20, 2.0, 0.5, false, false, false, share, "", share, 600};
    ranks.push_back({rank, "n" + std::to_string(rank / 2), 1000 + rank, row, 1});
  }
  EXPECT_THAT(cli::rank_table(ranks, {}),
              testing::MatchesRegex(
                  "RANK[^\n]*\n4 [^\n]*\n5 [^\n]*\n0 .*\n"
                  "the slow ranks \\(4-5\\) are all on n2, which runs 2 of the 6 ranks\n"));
  ranks[5].host = "n0";
  EXPECT_THAT(cli::rank_table(ranks, {}), testing::Not(testing::HasSubstr("slow ranks")));
}

TEST(RankTable, ALargeJobHasALineForEachHostAndOneForEachRankThatDiffers) {
  std::vector<cli::RankState> ranks;
  for (int rank = 0; rank < 200; ++rank) {
    const RankRow row{"solve", rank == 17 ? "re\nad" : "halo", 10, 20, 2.0, 0.5};
    ranks.push_back({rank, rank < 100 ? "n1" : "n2", 1000 + rank, row, 1});
  }
  ranks[199].row.reset();
  EXPECT_EQ(cli::rank_table(ranks, {{"stalled", {17}, {}, "", 1}}),
            "RANKS       HOST  PID   BAR        COUNT     RATE   PHASE   QUIET  AGE\n"
            "199         n2    1199  no answer\n"
            "17          n1    1017  solve      10/20     2/s    re\\nad  0.5s   1.0s\n"
            "0-16,18-99  n1    -     solve      990/1980  198/s  halo    0.5s   1.0s\n"
            "100-198     n2    -     solve      990/1980  198/s  halo    0.5s   1.0s\n");
}

}  // namespace
}  // namespace rankbar::detail
