#include "runtime/request_server.hpp"

#include <gmock/gmock.h>

#include "cli/rank_table.hpp"
#include "status/rank_row.hpp"
#include "support/fake_clock.hpp"
#include "support/fake_setup.hpp"
#include "support/lone_rank.hpp"

namespace rankbar::detail {
namespace {

struct MemoryChannel : RequestChannel {
  void send_request(const Request& sent) override { request = sent; }
  std::vector<Answer> receive_answers() override { return answers; }
  std::optional<Request> receive_request() override {
    ++checks;
    return request;
  }
  void send_answers(int /*rank*/, const std::vector<Answer>& sent) override {
    ++writes;
    answers = sent;
  }

  std::optional<Request> request;
  std::vector<Answer> answers;
  int checks = 0;
  int writes = 0;
};

struct ServedRank {
  ServedRank(int rank, int ranks)
      : state(std::make_shared<LocalState>(local.registry(), rank, 20)) {
    Setup setup = fake_setup(std::make_shared<FakeClock>(), rank, ranks);
    setup.command_channel = command;
    setup.peer_channel = peers;
    server.emplace(setup, state, Worker::Runs::in_caller);
  }
  void run_for(int seconds, const Coverage& coverage = {}) {
    for (int i = 0; i < 8 * seconds; ++i) server->serve(now += 0.125, coverage);
  }

  LoneRank local;
  const std::shared_ptr<LocalState> state;
  const std::shared_ptr<MemoryChannel> command = std::make_shared<MemoryChannel>();
  const std::shared_ptr<MemoryChannel> peers = std::make_shared<MemoryChannel>();
  std::optional<RequestServer> server;
  double now = 0;
};

TEST(RequestServer, Rank0ListsEveryRankAndPassesOnOnlyAnswersToThisRequest) {
  ServedRank rank(0, 3);
  rank.state->locations.set(2, "far", 77);
  const Bar outer = rank.local.bar("epochs", {.total = 3});
  const Bar inner = rank.local.bar("batches", {.total = 50});
  rank.local.set_time(0.5);
  inner.add(12);
  rank.command->send_request({5});
  rank.run_for(2);
  EXPECT_EQ(rank.peers->request.value().id, 5U);
  rank.peers->answers = {{5, 1, 9, "near", "row"}, {4, 2, 9, "old", "row"}, {5, 3, 9, "no", "row"}};
  rank.run_for(2);
  const std::vector<Answer>& answers = rank.command->answers;
  ASSERT_EQ(answers.size(), 3U);
  const RankRow own = decode_row(answers[0].payload);
  EXPECT_EQ(std::tuple(own.bar, own.count, own.total), std::tuple("batches", 12, 50));
  EXPECT_EQ(std::tuple(answers[1].host, answers[1].payload), std::tuple("near", "row"));
  EXPECT_EQ(std::tuple(answers[2].host, answers[2].pid, answers[2].payload),
            std::tuple("far", 77, ""));
  rank.run_for(100);
  EXPECT_EQ(rank.command->writes, 2);
}

TEST(RequestServer, OtherRanksLookInTheDirectoryOnlyWhileTheRoundsStandStill) {
  ServedRank rank(1, 2);
  rank.command->send_request({5});
  rank.run_for(60);
  EXPECT_EQ(rank.command->checks, 0);
  rank.run_for(5, {.age = 3, .complete = false});
  EXPECT_EQ(rank.command->answers.at(0).request, 5U);
  EXPECT_EQ(rank.command->writes, 1);
}

TEST(RequestServer, AllRanksOfALargeJobCheckFiftyTimesASecond) {
  ServedRank rank(5000, 10000);
  rank.run_for(2000);
  EXPECT_EQ(rank.peers->checks, 2000 * 50 / 10000);
}

TEST(RankTable, ALargeJobHasALineForEachHostAndOneForEachRankThatDiffers) {
  std::vector<cli::RankInfo> ranks;
  for (int rank = 0; rank < 200; ++rank) {
    const RankRow row{"solve", rank == 17 ? "re\nad" : "halo", 10, 20, 2.0, 0.5};
    ranks.push_back({rank, rank < 100 ? "n1" : "n2", 1000 + rank, row, 1});
  }
  ranks[199].row.reset();
  EXPECT_EQ(cli::rank_table(ranks),
            "RANKS       HOST  PID   BAR        COUNT     RATE   PHASE   QUIET  AGE\n"
            "0-16,18-99  n1    -     solve      990/1980  198/s  halo    0.5s   1.0s\n"
            "17          n1    1017  solve      10/20     2/s    re\\nad  0.5s   1.0s\n"
            "100-198     n2    -     solve      990/1980  198/s  halo    0.5s   1.0s\n"
            "199         n2    1199  no answer\n");
}

}  // namespace
}  // namespace rankbar::detail
