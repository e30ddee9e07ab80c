#include "alerts/verdict.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace rankbar::detail {
namespace {

/// A rank from words such as "call=MPI_Recv step=4". "call=" alone is measured, and in no call.
RankState rank_from(int number, const std::string& description) {
  RankState rank{.rank = number, .row = RankRow{}, .has_answered = true};
  RankRow& row = *rank.row;
  row.quiet = 200;
  std::istringstream words(description);
  for (std::string word; words >> word;) {
    const std::string key = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    if (key == "call") std::tie(row.wait_share, row.wait_call) = std::tuple(0.5, value);
    if (key == "issued")
      std::tie(row.collectives, row.torch) = std::tuple(std::stoi(value), TorchSample{});
    if (key == "groups") row.torch->has_one_group = false;
    if (key == "gpu" || key == "unrecorded") row.torch->is_queueing = true;
    if (key == "unrecorded") row.torch->may_wait_unseen = true;
    if (key == "step") row.step = {"work", 1, std::stoi(value)};
    if (key == "phase")
      std::tie(row.phase_number, row.phase) = std::tuple(value[0] - '0', value.substr(1));
    if (key == "stack") rank.stack = {{{value, "", 0}}, ""};
    if (key == "from") rank.stack->frames.push_back({value, "", 0});
    if (key == "cut") rank.stack->note = "the outer frames are missing";
    if (key == "mute") rank.has_answered = false;
    row.closed = row.closed || key == "closed";
    row.communicates = row.communicates || key == "communicates";
  }
  return rank;
}

struct Case {
  std::vector<std::string> ranks;
  std::vector<int> blamed;
  std::string text;
};

void check(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    std::vector<RankState> ranks;
    ranks.reserve(each.ranks.size());
    for (const std::string& words : each.ranks)
      ranks.push_back(rank_from(static_cast<int>(ranks.size()), words));
    const Verdict verdict = verdict_of(ranks, {});
    EXPECT_EQ(verdict.ranks, each.blamed) << testing::PrintToString(each.ranks);
    EXPECT_THAT(verdict.text, testing::HasSubstr(each.text));
  }
}

TEST(Verdict, FromSampledCalls) {
  const std::string in = "call=MPI_Allreduce";
  const std::string out = "call=";
  const std::string receive = "call=MPI_Recv";
  check({
      {{in, in, out, in}, {2}, ". Rank 2 is outside MPI; the other 3 wait in MPI_Allreduce."},
      {{out, "call=MPI_Wait", out, in}, {0, 2}, "are outside MPI; the other 2 wait in MPI."},
      {{in, out + " phase=1load"}, {1}, R"(is outside MPI, in "load"; the other one waits)"},
      {{in, receive, in}, {1}, "Rank 1 waits in MPI_Recv; the other 2 wait in MPI_Allreduce."},
      {{receive, in, receive}, {}, "waits in MPI_Allreduce; the other 2 wait in MPI_Recv."},
      {{receive, in}, {}, "the other one waits in MPI_Allreduce."},
      {{receive, receive}, {}, "All 2 running ranks wait in MPI_Recv."},
      {{in, "closed", in}, {}, "All 2 running ranks wait in MPI_Allreduce."},
      {{receive, in, "call=MPI_Bcast", "call=MPI_Bcast"}, {}, "and other calls."},
      {{out, out, out}, {}, "cannot tell which rank holds it up"},
      {{in, out + " communicates", in}, {}, "cannot tell"},
      {{in, out, in + " mute"}, {}, "1 did not answer"},
      {{in, out, ""}, {}, "cannot tell"},
  });
}

TEST(Verdict, FromStacks) {
  const std::string in = "stack=MPI_Allreduce";
  check({
      {{"stack=sleep", in, in}, {0}, "Rank 0 is outside MPI; the other 2 wait in MPI_Allreduce."},
      {{in, "stack=MPI_Recv", in}, {1}, "waits in MPI_Recv"},
      {{"stack=read", "stack=read", in}, {0, 1}, "are outside MPI"},
      {{"stack=read", "stack=usleep", in}, {}, "cannot tell"},  // the second may be polling
      {{"stack=ucp_worker_progress cut", in, in}, {}, "cannot tell"},
      {{in + " from=step", in + " from=save", in + " from=step"},
       {1},
       "waits in another MPI_Allreduce"},
      {{in + " from=step", in + " from=save"}, {}, "All 2"},
      {{"stack=MPI_Bcast from=root", "stack=MPI_Bcast from=f", "stack=MPI_Bcast from=f"},
       {},
       "All 3"},
      {{"stack=sleep", in, ""}, {}, "cannot tell"},
      // A call that is not sampled is no sign of being outside MPI.
      {{"call= stack=MPIX_Agree", "call= stack=MPI", "call= stack=MPI"}, {0}, "outside MPI"},
      {{"call= stack=MPI_Pready", "call=MPI_Recv"}, {}, "waits in"},
  });
}

TEST(Verdict, FromTorchsCollectives) {
  const std::string in = "call=backward issued=51";
  const std::string out = "call= issued=50";
  check({
      {{in, out, in}, {1}, "Rank 1 is outside the collectives; the other 2 wait in backward."},
      {{in, in, "call=barrier issued=51"}, {2}, "waits in barrier; the other 2 wait in backward."},
      {{out, out, out}, {}, "cannot tell"},
      {{in, out + " communicates", in}, {}, "cannot tell"},
      {{out + " stack=read", out + " stack=sleep", in}, {}, "cannot tell"},
      // Rank 1 has skipped a backward pass, and is ahead for that reason.
      {{"call=backward issued=100 step=99", "call=barrier issued=100 step=100"}, {}, "waits in"},
      // Rank 2 has finished the collective in which the others are stuck.
      {{in, in, "call=barrier issued=52"}, {}, "waits in barrier"},
  });
}

TEST(Verdict, WithSeveralGroupsTheCountsOfCollectivesProveNothing) {
  check({
      {{"call=wait issued=7 groups", "call= issued=90 groups", "call=recv issued=8 groups"},
       {1},
       "the other 2 wait in collectives."},
      {{"call=backward issued=9 groups", "call=backward issued=9 groups",
        "call=barrier issued=3 groups"},
       {},
       "waits in barrier"},
  });
}

TEST(Verdict, OnGpusOnlyARankWhoseCollectivesHaveAllFinishedIsBlamed) {
  const std::string pending = "call=queued issued=60 gpu";
  const std::string unseen = "call= issued=60 gpu unrecorded";
  check({
      {{pending, "call= issued=59 gpu", pending}, {1}, "outside the collectives"},
      // A link has died. Rank 0 reads the loss, so it has queued the fewest.
      {{"call=queued issued=50 gpu", pending, pending}, {}, "All 3 running ranks wait"},
      {{"call= issued=50 gpu unrecorded", unseen, unseen}, {}, "flight recorder is off"},
      // Rank 0 is seen to wait for its loader.
      {{"call= issued=50 gpu", unseen, unseen}, {0}, "has issued 50 collectives, fewer than"},
  });
}

TEST(Verdict, FromPhasesAndSteps) {
  check({
      {{"phase=2sync", "phase=1load", "phase=2sync"},
       {1},
       R"(: rank 1 is stuck in "load", and the)"},
      {{"phase=2solve", "phase=1load", "phase=2solve"}, {1}, "stuck in"},
      {{"phase=1solve", "phase=2save", "phase=1solve"}, {}, R"(: 2 in "solve", 1 in "save")"},
      {{"phase=0", "phase=0", "phase=1save"}, {2}, "stuck in"},
      {{"phase=2sync", "phase=1load", ""}, {}, "cannot tell"},
      {{"step=5", "step=4", "step=5"}, {1}, R"(: rank 1 is stuck at step 4 of "work", behind all)"},
      {{"step=4", "step=4", "step=5"}, {}, "cannot tell"},
      {{"step=5", "step=4", "closed"}, {}, "cannot tell"},
      {{"call=MPI_Recv step=4", "call=MPI_Barrier step=5"}, {0}, "behind all others"},
      {{"call=MPI_Recv step=5", "call=MPI_Barrier step=4"}, {}, "waits in"},
  });
}

}  // namespace
}  // namespace rankbar::detail
