#include "control/survey.hpp"

#include <gmock/gmock.h>

#include "control/diagnosis.hpp"
#include "link/gathering_exchange.hpp"
#include "output/stack_text.hpp"
#include "status/stack_groups.hpp"
#include "support/fake_clock.hpp"
#include "support/lone_rank.hpp"
#include "support/test_link.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Runs a survey for stacks on hosts of 8 ranks. A rank for which `row_of` gives nothing is frozen.
struct SurveyedJob {
  SurveyedJob(int size, const std::function<std::optional<RankRow>(int)>& row_of) {
    std::vector<RankState> known;
    known.reserve(static_cast<std::size_t>(size));
    for (int rank = 0; rank < size; ++rank)
      known.push_back({rank, std::to_string(rank / 8), 100 + rank});
    std::vector<std::pair<int, Question>> asked;
    Survey survey(
        {Request::make(RequestKind::stacks)}, known, {},
        [&](int rank, const Question& question) { asked.emplace_back(rank, question); }, 0);
    for (double now = 0; !survey.is_over(); survey.step(now += 1)) {
      for (auto& [rank, question] : std::exchange(asked, {})) {
        if (!row_of(rank)) continue;
        for (RankState& subject : question.ranks) {
          subject.stack = {{{row_of(subject.rank).value_or(RankRow{}).wait_call + "()", "", 0}},
                           ""};
          takers[subject.rank] = rank;
        }
        if (question.ranks.empty())
          question.ranks = {{rank, std::to_string(rank / 8), 100 + rank, row_of(rank)}};
        survey.take(rank, decode_answer(encode(Answer{question.request.id, 0, question.ranks})),
                    now);
      }
    }
    lines = stack_lines(group_stacks(survey.ranks(), {}));
  }

  std::map<int, int> takers;  // of each rank's stack
  std::vector<std::string> lines;
};

RankRow waiting_in(const char* call, std::uint32_t site) {
  RankRow row;
  row.wait_call = call;
  row.call_site = site;
  return row;
}

TEST(Survey, TakesOneStackForALargeGroupAtOneCallSiteAndSaysSo) {
  const SurveyedJob job(
      100'000, [](int rank) { return rank == 77'777 ? RankRow{} : waiting_in("MPI_Bcast", 5); });
  EXPECT_THAT(job.takers, ElementsAre(std::pair(0, 0), std::pair(77'777, 77'777)));
  EXPECT_THAT(job.lines, ElementsAre(HasSubstr("77777"),
                                     HasSubstr("MPI_Bcast() [outer frames as on rank 0]")));
}

TEST(Survey, TakesAThousandStacksAtMostWhereTheRowsDoNotTellTheRanksApart) {
  EXPECT_EQ(SurveyedJob(1000, [](int) { return RankRow{}; }).takers.size(), 1000U);
  const SurveyedJob job(20'000, [](int) { return RankRow{}; });
  EXPECT_EQ(job.takers.size(), 1024U);
  EXPECT_THAT(job.lines.back(), HasSubstr("not asked"));
}

TEST(Survey, AsksARankOnTheSameHostForTheStackOfAFrozenOne) {
  const SurveyedJob job(17, [](int rank) {
    return rank == 11 || rank == 16 ? std::nullopt : std::optional(RankRow{});
  });
  EXPECT_EQ(job.takers.at(11), 8);
  EXPECT_THAT(job.lines.at(0), testing::ContainsRegex("16 +.no answer"));
}

/// Three ranks with real servers, whose stacks the test gives.
struct DiagnosedJob : testing::Test {
  DiagnosedJob() {
    for (int rank = 0; rank < 3; ++rank) {
      auto state =
          std::make_shared<LocalState>(locals.emplace_back().registry(), rank, std::nullopt);
      if (rank == 0) exchange.emplace(nullptr, nullptr, *(first = state), 1, 0.2, Waiting{});
      const auto take_stack = [this, rank](std::optional<pid_t> /*other*/, MayStop /*may_stop*/) {
        return RankStack{{{rank == outside() ? "compute" : "MPI_Allreduce", "", 0}}, ""};
      };
      ends.push_back(link.end_of(rank));
      servers.push_back(
          std::make_shared<RequestServer>(state, *exchange,
                                          RequestServer::Options{.rank = rank,
                                                                 .ranks = 3,
                                                                 .link = ends.back(),
                                                                 .take_stack = take_stack,
                                                                 .runs = Worker::Runs::in_caller}));
    }
  }

  /// The first finding that is let through.
  Finding diagnose(std::size_t answering = 3) {
    if (!diagnosis) diagnosis.emplace(servers[0], true);
    for (;; clock->time += 0.1) {
      std::vector<Finding> findings{
          {.ranks = stalled_alone, .text = "unknown", .standstill = "stuck"}};
      diagnosis->complete(findings, first->locations, clock->time, false);
      if (!findings.empty()) return findings[0];
      for (std::size_t rank = 0; rank < answering; ++rank) {
        ends[rank].link()->step();
        servers[rank]->serve(clock->time, {});
      }
    }
  }

  const std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  const TestLink link{clock, 3};
  std::deque<LoneRank> locals;
  std::shared_ptr<LocalState> first;
  std::optional<GatheringExchange> exchange;
  std::vector<LinkEnds> ends;
  std::vector<std::shared_ptr<RequestServer>> servers;
  std::optional<Diagnosis> diagnosis;
  std::vector<int> stalled_alone;
  std::function<int()> outside = [] { return 2; };
};

TEST_F(DiagnosedJob, NamesTheRankThatTheStacksShowAgainAndAgain) {
  const Finding finding = diagnose();
  EXPECT_EQ(finding.text, "stuck. Rank 2 is outside MPI; the other 2 wait in MPI_Allreduce.");
  EXPECT_EQ(finding.stacks.size(), 2U);
}

TEST_F(DiagnosedJob, KeepsItsVerdictWhileTheRanksLeaveTheirCalls) {
  EXPECT_THAT(diagnose().ranks, ElementsAre(2));
  stalled_alone = {1};
  outside = [] { return 1; };
  EXPECT_THAT(diagnose().ranks, ElementsAre(2));
}

TEST_F(DiagnosedJob, NamesNoRankIfTheyTakeTurnsOutsideMpi) {
  int stacks = 0;
  outside = [&] { return stacks++ / 3 % 3; };
  const Finding finding = diagnose();
  EXPECT_THAT(finding.ranks, IsEmpty());
  EXPECT_THAT(finding.text, HasSubstr("cannot tell"));
}

TEST_F(DiagnosedJob, HoldsAFindingOnlyBrieflyForARankThatDoesNotAnswer) {
  const Finding finding = diagnose(2);
  EXPECT_LT(clock->time, 7.5);
  EXPECT_THAT(finding.ranks, IsEmpty());
  EXPECT_THAT(finding.text, HasSubstr("1 did not answer"));
}

}  // namespace
}  // namespace rankbar::detail
