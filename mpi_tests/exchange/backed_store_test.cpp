#include "exchange/store/backed_store.hpp"

#include <gmock/gmock.h>

#include <system_error>

#include "support/fake_clock.hpp"
#include "support/fake_store.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Stands in for torch's server.
class FailingTorchStore : public TorchStore {
 public:
  explicit FailingTorchStore(bool served_by_a_rank)
      : TorchStore({"server", 29500, served_by_a_rank, "worker"}, "program", "", 0, 2) {}

  void put(const RankSnapshot& snapshot) override { reached().put(snapshot); }
  StoreContents collect() override { return reached().collect(); }

  const std::shared_ptr<FakeStorage> storage = std::make_shared<FakeStorage>();
  std::optional<std::errc> error;
  int calls = 0;

 private:
  FakeStore reached() {
    ++calls;
    if (error) throw std::system_error(std::make_error_code(*error));
    return FakeStore(storage);
  }
};

struct BackedRank {
  explicit BackedRank(bool served_by_a_rank = false, bool has_directory = true)
      : torch(new FailingTorchStore(served_by_a_rank)),
        store(
            std::unique_ptr<TorchStore>(torch),
            [this, has_directory](const std::string& /*run*/) {
              return has_directory ? std::make_unique<FakeStore>(directory) : nullptr;
            },
            clock) {}

  const std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  const std::shared_ptr<FakeStorage> directory = std::make_shared<FakeStorage>();
  FailingTorchStore* torch;
  BackedStore store;
};

RankSnapshot snapshot_of_rank_1(bool closed = false) {
  RankSnapshot snapshot{2, 1, "host", 1, {.rank = 1, .news = {}, .labels = {}}};
  snapshot.report.news.of<JobRecord>()[job_key].now.value.counts = {1, closed ? 1 : 0};
  return snapshot;
}

TEST(BackedStore, LeavesTheDirectoryAloneWhileTheStoreAnswers) {
  BackedRank rank;
  rank.store.put(snapshot_of_rank_1());
  rank.store.put(snapshot_of_rank_1(true));
  const StoreContents contents = rank.store.collect();
  EXPECT_EQ(contents.snapshots.size(), 1U);
  EXPECT_THAT(contents.problems, IsEmpty());
  EXPECT_THAT(rank.directory->unread, IsEmpty());
  EXPECT_EQ(rank.directory->reads, 0);
}

TEST(BackedStore, UsesTheDirectoryAfterATimeoutAndTriesTheStoreAgainLater) {
  BackedRank rank;
  rank.torch->error = std::errc::timed_out;
  rank.store.put(snapshot_of_rank_1());
  const StoreContents contents = rank.store.collect();
  EXPECT_EQ(contents.snapshots.size(), 1U);
  EXPECT_THAT(contents.problems, ElementsAre(HasSubstr("server:29500 does not answer")));
  EXPECT_EQ(rank.torch->calls, 1);
  rank.torch->error.reset();
  rank.clock->time = 2.1;
  rank.store.put(snapshot_of_rank_1());
  EXPECT_EQ(rank.torch->storage->unread.size(), 1U);
  EXPECT_THAT(rank.directory->unread, IsEmpty());
}

TEST(BackedStore, NeverReturnsToThePortOfAStoreThatHasShutDown) {
  BackedRank rank(true);
  rank.torch->error = std::errc::connection_refused;
  rank.store.put(snapshot_of_rank_1());
  rank.torch->error.reset();
  rank.clock->time = 3600;
  rank.store.put(snapshot_of_rank_1(true));
  const StoreContents contents = rank.store.collect();
  EXPECT_EQ(rank.torch->calls, 1);
  EXPECT_TRUE(is_last(contents.snapshots.at(0).snapshot));
  EXPECT_THAT(contents.problems, IsEmpty());  // a rank's store is expected to go
}

TEST(BackedStore, WritesTheLastSnapshotTwiceIfTheStoreMayGoBeforeItIsRead) {
  BackedRank rank(true);
  rank.store.put(snapshot_of_rank_1());
  EXPECT_THAT(rank.directory->unread, IsEmpty());
  rank.store.put(snapshot_of_rank_1(true));
  EXPECT_TRUE(is_last(rank.directory->unread.at(1)));
  EXPECT_TRUE(is_last(rank.torch->storage->unread.at(1)));
}

TEST(BackedStore, LooksInTheDirectoryForARankThatIsOverdueInTheStore) {
  BackedRank rank;
  rank.store.put(snapshot_of_rank_1());
  EXPECT_EQ(rank.store.collect().snapshots.size(), 1U);
  FakeStore(rank.directory).put(snapshot_of_rank_1(true));
  rank.clock->time = 2;
  EXPECT_THAT(rank.store.collect().snapshots, IsEmpty());
  rank.clock->time = 3;
  EXPECT_TRUE(is_last(rank.store.collect().snapshots.at(0).snapshot));
}

TEST(BackedStore, LooksInTheDirectoryForARankThatItsHostHasLeftOut) {
  BackedRank rank;
  RankSnapshot speaker = snapshot_of_rank_1();
  speaker.report.rank = 2;
  speaker.relayed = {snapshot_of_rank_1()};
  rank.store.put(speaker);
  EXPECT_EQ(rank.store.collect().snapshots.size(), 1U);
  FakeStore(rank.directory).put(snapshot_of_rank_1(true));
  speaker.relayed.clear();
  rank.store.put(speaker);
  rank.clock->time = 3;
  EXPECT_TRUE(is_last(rank.store.collect().snapshots.at(1).snapshot));
}

TEST(BackedStore, SaysWhatToSetIfItHasNeitherStoreNorDirectory) {
  BackedRank rank(false, false);
  rank.torch->error = std::errc::timed_out;
  EXPECT_THAT([&] { rank.store.put(snapshot_of_rank_1()); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("set RANKBAR_DIR")));
}

}  // namespace
}  // namespace rankbar::detail
