#include "stacks/rank_stack.hpp"

#include <gmock/gmock.h>

#include "output/stack_text.hpp"
#include "record/limits.hpp"
#include "status/reading.hpp"
#include "status/stack_groups.hpp"

namespace rankbar::detail {
namespace {

using testing::ElementsAre;

/// Each frame is "function@module". The C library's start of a program is added.
NativeStack native(std::vector<std::string> frames) {
  frames.insert(frames.end(),
                {"libc.so.6+0x1@libc.so.6", "__libc_start_main@libc.so.6", "_start@app"});
  NativeStack stack{{}, true};
  for (const std::string& frame : frames) {
    const std::size_t at = frame.find('@');
    stack.frames.push_back(
        {{frame.substr(0, at), "", 0}, frame.substr(at + 1), frame.find('+') > at});
  }
  return stack;
}

std::string text_of(const RankStack& stack) {
  return stack_lines({{{{0, 0}}, stack.frames, stack.note}}).at(0).substr(13);
}

std::string text_under_python(const NativeStack& stack, bool has_stayed = true) {
  return text_of(shown_stack(stack, has_stayed, {{"step", "train.py", 7}}));
}

TEST(ShownStack, HasTheNativeCallsThatPythonHasMadeWhileItStays) {
  const NativeStack stack = native({"read@libc.so.6", "load@libsolver.so", "ffi_call@libffi.so.8",
                                    "call@_ctypes.cpython-311.so", "eval@python3.11"});
  EXPECT_EQ(text_under_python(stack), "read < load < step (train.py:7)");
  EXPECT_EQ(text_under_python(stack, false), "step (train.py:7)");
  EXPECT_EQ(text_under_python(native({"a@x", "b@x", "c@x", "d@x", "e@x", "f@x", "eval@python"})),
            "a < b < c < d < ... < step (train.py:7)");
}

TEST(ShownStack, HasOneFrameForTorchsDistributedLayerOrSaysThatItMayLackIt) {
  NativeStack stack = native({"libtorch_cpu.so+0x1@libtorch_cpu.so", "c10d::poll@libtorch_cpu.so",
                              "c10d::Work::wait@libtorch_cpu.so", "eval@python3.11"});
  EXPECT_EQ(text_under_python(stack), "c10d::Work::wait < step (train.py:7)");
  stack.frames.resize(1);
  stack.is_complete = false;
  EXPECT_EQ(text_under_python(stack), "step (train.py:7) [some native frames are missing]");
}

TEST(ShownStack, HasOneFrameForMpiAndOneForTheCLibrary) {
  EXPECT_EQ(text_of(shown_stack(
                native({"sched_yield@libc.so.6", "opal_progress@libopen-pal.so.40",
                        "PMPI_Allreduce@libmpi.so.40", "mpi_allreduce_@libmpi_mpifh.so.40",
                        "mpi_exchange@app", "main@app"}))),
            "MPI_Allreduce < mpi_exchange < main");
  EXPECT_EQ(text_of(shown_stack(
                native({"read@libc.so.6", "_IO_file_underflow@libc.so.6", "fgets@libc.so.6",
                        "compare@app", "qsort@libc.so.6", "main@app"}))),
            "fgets < compare < qsort < main");
}

TEST(ShownStack, LeavesOutRankbarButNotTheProgramsCodeThatItCalls) {
  EXPECT_EQ(text_of(shown_stack(native(
                {"MPI_Test@libmpi.so.40", "rankbar::Job::close@librankbar.so.0", "main@app"}))),
            "main");
  EXPECT_EQ(text_of(shown_stack(
                native({"next@app", "rankbar::detail::Tracked::operator++@app", "main@app"}))),
            "next < main");
}

TEST(ShownStack, SaysWhatIsMissing) {
  NativeStack stripped = native({"read@libc.so.6", "app+0x10@app"});
  EXPECT_EQ(text_of(shown_stack(stripped)), "read < app+0x10 [app is stripped of its symbols]");
  stripped.frames.resize(1);
  stripped.is_complete = false;
  EXPECT_EQ(text_of(shown_stack(stripped)), "read [the outer frames are missing]");
  const RankStack deep = shown_stack(native(std::vector<std::string>(100, "recurse@app")));
  EXPECT_EQ(std::pair(deep.frames.size(), deep.note),
            std::pair(limits::stack_frames, std::string("the outer frames are missing")));
}

RankState answer_of(int rank, const std::string& function) {
  return {.rank = rank,
          .has_answered = true,
          .is_asked_for_stack = true,
          .stack = RankStack{{{function, "a.c", 7}}, ""}};
}

TEST(StackGroups, TheSmallestComesFirstAndUsersTextStaysText) {
  std::vector<RankState> answers;
  answers.reserve(64);
  for (int rank = 0; rank < 64; ++rank)
    answers.push_back(answer_of(rank, rank == 17 ? "lo\033[2Jad" : "solve"));
  answers[62].stack = answers[63].stack = std::nullopt;
  Status status;
  status.alerts = {{"stalled", {17}, {}, "text", 1, group_stacks(answers, {})}};
  EXPECT_THAT(
      stack_lines(status_from_json(to_json(status)).alerts.at(0).stacks),
      ElementsAre("  1 rank    17          lo\\x1b[2Jad (a.c:7)",
                  "  2 ranks   62-63       [no answer]", "  61 ranks  0-16,18-61  solve (a.c:7)"));
  EXPECT_THAT(
      to_json(status),
      testing::HasSubstr(
          R"({"rank_ranges":[[0,16],[18,61]],"frames":[{"function":"solve","file":"a.c","line":7}]})"));
}

TEST(StackGroups, AHundredThousandDifferentStacksMakeFewGroupsThatKeepTheNamedRank) {
  constexpr int ranks = 100'000;
  const std::vector named{77'777};
  std::vector<RankState> answers;
  answers.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    answers.push_back(answer_of(rank, "f" + std::to_string(rank)));
  const std::vector<StackGroup> groups = group_stacks(answers, named);
  EXPECT_EQ(groups.size(), limits::stack_groups);
  std::int64_t covered = 0;
  for (const StackGroup& group : groups) covered += size_of(group);
  EXPECT_EQ(covered, ranks);
  EXPECT_THAT(stack_lines(groups), testing::Contains(testing::EndsWith(" f77777 (a.c:7)")));
}

}  // namespace
}  // namespace rankbar::detail
