#include "runtime/request_server.hpp"

#include <gmock/gmock.h>

#include "cli/rank_table.hpp"
#include "runtime/alert_stacks.hpp"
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
    const auto take_stack = [this](MayStop /*may_stop*/) {
      ++stacks_taken;
      return RankStack{{{"solve", "", 0}}, ""};
    };
    server = std::make_shared<RequestServer>(setup, state, RequestServer::Actions{take_stack},
                                             Worker::Runs::in_caller);
  }
  void run_for(int seconds, const Coverage& coverage = {}) {
    for (int i = 0; i < 8 * seconds; ++i) server->serve(now += 0.125, coverage);
  }

  LoneRank local;
  const std::shared_ptr<LocalState> state;
  const std::shared_ptr<MemoryChannel> command = std::make_shared<MemoryChannel>();
  const std::shared_ptr<MemoryChannel> peers = std::make_shared<MemoryChannel>();
  std::shared_ptr<RequestServer> server;
  int stacks_taken = 0;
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

TEST(RequestServer, ARequestThatComesBothWaysTakesOneStack) {
  ServedRank rank(1, 2);
  rank.command->request = rank.peers->request = Request{5, RequestKind::stacks};
  rank.run_for(5, {.age = 3, .complete = false});
  EXPECT_EQ(std::tuple(rank.command->writes, rank.peers->writes, rank.stacks_taken),
            std::tuple(1, 1, 1));
}

struct StalledRank0 : ServedRank {
  explicit StalledRank0(int ranks) : ServedRank(0, ranks) {}
  /// The alerts that are shown after so many seconds.
  std::vector<Alert> shown_after(int seconds, const std::vector<int>& silent = {}) {
    std::vector<Alert> alerts;
    for (int i = 0; i < seconds; ++i) {
      run_for(1);
      alerts = {{"slow", {}, {}, "", 1}, {"stalled", {2}, {}, "", 2}};
      stacks.add_to(alerts, now, silent, false);
    }
    return alerts;
  }
  void answer(int rank) {
    peers->answers = {
        {peers->request.value().id, rank, 9, "host", encode(RankStack{{{"solve", "", 0}}, ""})}};
  }

  AlertStacks stacks{server};
};

TEST(AlertStacks, AnAlertWaitsForTheStacksOfAllButSilentRanks) {
  StalledRank0 rank(3);
  EXPECT_EQ(rank.shown_after(2, {2}).size(), 1U);
  rank.answer(1);
  const std::vector<StackGroup> stacks = rank.shown_after(1, {2}).at(1).stacks;
  ASSERT_EQ(stacks.size(), 2U);
  EXPECT_EQ(stacks[0].note, "no answer");
  EXPECT_THAT(stacks[1].rank_ranges, testing::ElementsAre(std::pair(0, 1)));
  rank.shown_after(100);
  EXPECT_EQ(rank.stacks_taken, 1);
}

TEST(AlertStacks, AnAlertIsHeldOnlyBrieflyAndGetsLateAnswers) {
  StalledRank0 rank(2);
  EXPECT_EQ(rank.shown_after(6).at(1).stacks.size(), 2U);
  rank.answer(1);
  EXPECT_EQ(rank.shown_after(1).at(1).stacks.size(), 1U);
}

TEST(AlertStacks, AreAskedForAgainAfterTheCommandHasAskedForSomethingElse) {
  StalledRank0 rank(2);
  rank.shown_after(2);
  rank.command->send_request({5});
  rank.shown_after(1);
  EXPECT_EQ(rank.peers->request->id, 5U);
  rank.shown_after(4);
  rank.answer(1);
  EXPECT_EQ(rank.shown_after(1).at(1).stacks.size(), 1U);
}

TEST(AlertStacks, Rank0OfAHundredThousandHoldsAThousandAnswers) {
  StalledRank0 rank(100'000);
  rank.shown_after(2);
  EXPECT_EQ(rank.command->answers.size(), 1024U);
}

TEST(RankTable, SlowRanksComeFirstAndTheirHostIsNamed) {
  std::vector<cli::RankInfo> ranks;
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
  std::vector<cli::RankInfo> ranks;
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
