#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstring>

#include "record/record.hpp"
#include "record/update.hpp"
#include "rounds/transport.hpp"
#include "support/random_record.hpp"

namespace rankbar::detail {
namespace {

Record operator+(Record a, const Record& b) {
  merge(a, b);
  return a;
}

RC_GTEST_PROP(Merge, IsCommutative, (std::uint64_t seed)) {
  const Record a = random_record(seed);
  const Record b = random_record(seed + 1);
  RC_ASSERT(bits(a + b) == bits(b + a));
  RC_ASSERT(bits(a + b) != bits(a));
}

RC_GTEST_PROP(Merge, IsAssociativeAlsoAcrossPassesAndWhenItSaturates, (std::uint64_t seed)) {
  const Record a = random_record(seed);
  const Record b = random_record(seed + 1);
  const Record c = random_record(seed + 2);
  RC_ASSERT(bits((a + b) + c) == bits(a + (b + c)));
}

RC_GTEST_PROP(Merge, LeavesARecordAsItIsBesideAnEmptyOne, (std::uint64_t seed)) {
  RC_ASSERT(bits(random_record(seed) + Record{}) == bits(random_record(seed)));
}

TEST(Merge, KeepsIntegersExactUntilTheySaturate) {
  BarRecord share;
  share.latest.counts.count = (Count{1} << 53) + 1;
  BarRecord sum;
  for (int rank = 0; rank < 4; ++rank) merge(sum, share);
  EXPECT_EQ(sum.latest.counts.count, 36028797018963972);
  for (int rank = 0; rank < 2000; ++rank) merge(sum, share);
  EXPECT_EQ(sum.latest.counts.count, max_count);
}

TEST(Peaks, KeepTheRankThatTheyCameFrom) {
  RankedMost most(2.5, 70000, 3.0);
  Merging{}.peaks(most, RankedMost(1.5, 3, 9.0));
  EXPECT_EQ(std::tuple(most.value(), most.rank(), most.note()), std::tuple(2.5, 70000, 3.0));

  Laggards behind(98, 0);
  for (const auto& [count, rank] : {std::pair{97, 5}, {97, 2}, {100, 9}})
    Merging{}.peaks(behind, Laggards(count, rank));
  EXPECT_EQ(std::pair(behind.first(), behind.last()), std::pair(2, 5));

  Least<Count> least;
  EXPECT_FALSE(least.get());
  for (const Count count : {5, 0, 7}) Merging{}.peaks(least, Least<Count>(count));
  EXPECT_EQ(least.get(), 0);
}

TEST(Update, SurvivesEncodingAndRefusesEveryTruncation) {
  Update update{7, 812, "n042", {}, {}};
  const BarRecord bar = random_record(1).bars.slots[0];
  update.entries.of<BarRecord>()[11] = {{3, 4, bar}, {{2, 1, {}}}};
  update.labels[11] = {NameKind::bar, 0, std::string("a\0\xff", 3)};
  const std::string bytes = encode(update);
  using Bytes = std::array<char, sizeof bar>;
  EXPECT_EQ(std::bit_cast<Bytes>(decode_update(bytes).entries.of<BarRecord>().at(11).now.value),
            std::bit_cast<Bytes>(bar));
  EXPECT_EQ(encode(decode_update(bytes)), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(decode_update(bytes.substr(0, size)), std::runtime_error);
  }
  EXPECT_THROW(decode_update(bytes + "x"), std::runtime_error);
}

}  // namespace
}  // namespace rankbar::detail
