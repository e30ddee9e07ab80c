#include "exchange/store/host_store.hpp"

#include <gmock/gmock.h>

#include "exchange/store/directory_store.hpp"
#include "support/fake_store.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Calls `meanwhile` in the middle of each use.
struct WatchedStore : FakeStore {
  using FakeStore::FakeStore;
  void put(const RankSnapshot& snapshot) override {
    meanwhile();
    FakeStore::put(snapshot);
  }
  std::string run_name() override {
    meanwhile();
    return FakeStore::run_name();
  }
  std::function<void()> meanwhile = [] {};
};

struct OneRequest : RequestChannel {
  std::optional<Request> receive_request() override { return request; }
  void send_request(const Request& sent) override { request = sent; }
  std::vector<Answer> receive_answers() override { return {}; }
  void send_answers(int /*rank*/, const std::vector<Answer>& /*answers*/) override {}
  std::optional<Request> request;
};

/// Ranks 1 to 3 of 32 are on one host, which writes every 10 s. Rank 1 is its first speaker.
struct OneHost : testing::Test {
  OneHost() {
    for (int rank = 1; rank <= 3; ++rank) {
      stores[rank] = std::make_shared<WatchedStore>(storage);
      hosts[rank] = std::make_shared<HostStore>(stores[rank], "host", [this] { return now; });
    }
  }

  void put(int rank, double period = 10) {
    hosts.at(rank)->put({32, 1, "host", period, {.rank = rank, .news = {}, .labels = {}}});
  }

  std::set<int> writers_at(double time, std::initializer_list<int> ranks, double period = 10) {
    now = time;
    storage->writers.clear();
    for (const int rank : ranks) put(rank, period);
    return storage->writers;
  }

  double now = 100;
  const std::shared_ptr<FakeStorage> storage = std::make_shared<FakeStorage>();
  std::map<int, std::shared_ptr<WatchedStore>> stores;
  std::map<int, std::shared_ptr<HostStore>> hosts;
};

TEST_F(OneHost, ReplacesASpeakerThatStopsInMidWriteButOnlyOneInAPeriod) {
  EXPECT_THAT(writers_at(100, {1, 2, 3}), ElementsAre(1));
  int calls_by_rank_2 = 0;
  stores[2]->meanwhile = [&] {
    if (calls_by_rank_2++ == 0) {
      EXPECT_THAT(writers_at(115, {3}), IsEmpty());
    }
  };
  stores[1]->meanwhile = [&] {
    if (calls_by_rank_2 > 0) return;
    EXPECT_THAT(writers_at(111, {2, 3}), IsEmpty());
    EXPECT_THAT(writers_at(112, {2}), ElementsAre(2));
  };
  writers_at(110, {1});
  EXPECT_GT(calls_by_rank_2, 0);
}

TEST_F(OneHost, ReplacesASpeakerByThePeriodThatItHasPromised) {
  EXPECT_THAT(writers_at(100, {1, 2}), ElementsAre(1));
  EXPECT_THAT(writers_at(111, {2}, 40), IsEmpty());
  EXPECT_THAT(writers_at(112, {2}, 40), ElementsAre(2));
}

TEST_F(OneHost, TriesAStoreThatFailsLessAndLessOften) {
  int tries = 0;
  stores[1]->meanwhile = [&] {
    ++tries;
    throw std::runtime_error("No space left on device");
  };
  int errors = 0;
  for (; now < 700; ++now) {
    try {
      put(1);
    } catch (const std::runtime_error&) {
      ++errors;
    }
  }
  EXPECT_EQ(errors, tries);
  EXPECT_LE(tries, 60 + 11);  // a write in each period, and a join after 0, 1, 3, 7, ... s
}

TEST_F(OneHost, LooksAgainForARequestThatOnlyTheSpeakerHasFound) {
  const auto speakers = std::make_shared<OneRequest>();
  const auto own = std::make_shared<OneRequest>();
  hosts[1]->share(Topic::questions, speakers);
  const std::shared_ptr<RequestChannel> channel = hosts[2]->share(Topic::questions, own);
  writers_at(100, {1, 2, 1});
  constexpr double usual = 30;
  EXPECT_EQ(channel->check_period(usual), never);

  speakers->request = Request{.id = 7};
  writers_at(102, {1});
  EXPECT_LT(channel->check_period(usual), 1);
  EXPECT_FALSE(channel->receive_request());
  EXPECT_EQ(channel->check_period(usual), usual);
  own->request = speakers->request;
  EXPECT_TRUE(channel->receive_request());
  EXPECT_EQ(channel->check_period(usual), never);
}

TEST(LargeJob, WarnsOfTwoJobsAtOnceOnlyWhileTheEarlierOneIsOpen) {
  const ScratchFolder root;
  const auto next_job = [&] {
    return DirectoryStore(std::make_shared<RunFolder>(root.path / "job.rankbar" / "run",
                                                      RunFolder::Matching::in_order, 1),
                          snapshot_suffix);
  };
  RankSnapshot last{32, 1, "host", 1, {.rank = 1, .news = {}, .labels = {}}};
  last.report.news.of<JobRecord>()[job_key].now.value.counts = {1, 1};
  next_job().put(last);
  EXPECT_THAT(next_job().collect().problems, IsEmpty());
  EXPECT_THAT(next_job().collect().problems, ElementsAre(testing::HasSubstr("open at once")));
}

}  // namespace
}  // namespace rankbar::detail
