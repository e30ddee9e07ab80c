#include "logs/progress_reader.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "logs/find_input.hpp"
#include "logs/followed_files.hpp"
#include "logs/line_splitter.hpp"
#include "logs/output_reader.hpp"
#include "logs/position.hpp"
#include "os/format.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using detail::ScratchFolder;
using testing::ElementsAre;

Programs& shipped() {
  static Programs programs = [] {
    Programs all;
    all.add_folder(PROGRAMS_FOLDER);
    return all;
  }();
  return programs;
}

OutputReader reader_of(const std::string& program, const Invocation& invocation) {
  return {shipped().files[shipped().index_of(program)]->rules(),
          {},
          [=](const ProgressReader& run) { return find_plan(run, invocation); }};
}

OutputReader reader_of(const std::string& pattern, bool may_start_again) {
  const ProgressRules rules{
      .name = "", .lines = {Pattern(pattern)}, .may_start_again = may_start_again};
  return {std::make_shared<const ProgressRules>(rules), {}, nullptr};
}

/// Each pass as "first-last/end", from a LAMMPS input and the steps that each of its runs prints.
std::string passes_of(const std::string& input, const std::vector<std::vector<int>>& runs) {
  const ScratchFolder folder;
  folder.write("potential", "pair_style lj/cut 2.5\nvariable steps equal 70\n");
  std::string text = input;
  RE2::GlobalReplace(&text, "FOLDER", folder.path.native());
  OutputReader reader =
      reader_of("lammps", {folder.path, {"lmp", "-in", folder.write("in", text)}});
  std::map<std::int64_t, Progress> passes;
  for (const std::vector<int>& steps : runs) {
    reader.read_line("Temp Step Press");
    for (const int step : steps) {
      reader.read_line(" 1.5 " + std::to_string(step) + " -3");
      reader.read_line("WARNING: 7 8");
      passes[reader.run()->progress().pass] = reader.run()->progress();
    }
    reader.read_line("Loop time of 0.1 on 1 procs");
    reader.read_line("1 99999 3");
  }
  std::ostringstream out;
  for (const auto& [number, pass] : passes) {
    out << (number > 1 ? " " : "") << pass.first << "-" << pass.position.value() << "/";
    pass.end ? out << *pass.end : out << "?";
  }
  return out.str();
}

TEST(KnownPrograms, AreFoundByTheirNamesAlsoBehindALauncher) {
  const auto name_of = [](const detail::Strings& command) {
    const auto found = shipped().find_in(command);
    return found ? shipped().files[found->index]->name : "";
  };
  EXPECT_EQ(name_of({"/opt/bin/lmp_mpi"}), "lammps");
  EXPECT_EQ(name_of({"mpirun", "-n", "4", "gmx_mpi_d", "-quiet", "mdrun", "-v"}), "gromacs");
  EXPECT_EQ(name_of({"env", "A=1", "simpleFoam"}), "openfoam");
  EXPECT_EQ(name_of({"gmx", "grompp"}), "");
  EXPECT_EQ(name_of({"lmpx"}), "");
  const ScratchFolder folder;
  EXPECT_EQ(name_of({"python", folder.write("lmp.py", "")}), "");
}

TEST(KnownPrograms, AllCompileAndSayHowTheyWereChecked) {
  for (const auto& file : shipped().files)
    EXPECT_TRUE(file->rules() && !file->checked.empty()) << file->name;
  EXPECT_THAT(shipped().problems, testing::IsEmpty());
}

TEST(Lammps, RunsThatContinueEachOtherShareOnePassAndOneEnd) {
  EXPECT_EQ(passes_of("run 100\nrun 0\nrun 300 upto\nrun 50", {{0, 100}, {100}, {100, 200}}),
            "0-200/350");
  EXPECT_EQ(passes_of("run 200\nquit\nrun 1000", {{0, 256, 100, 256, 200}}), "0-200/200");
  EXPECT_EQ(passes_of("read_restart x\nrun 100", {{5000, 5050}}), "5000-5050/5100");
  EXPECT_EQ(passes_of("include FOLDER/potential\nrun ${steps}", {{0, 10}}), "0-10/70");
  EXPECT_EQ(passes_of("run 100\nrun 100", {{0, 40}, {40, 60}}), "0-60/140");  // as with fix halt
}

TEST(Lammps, AResetKeepsTheTotalOfTheInputAndAMinimizationStartsAStage) {
  EXPECT_EQ(passes_of("run 100\nreset_timestep 0\nrun 30", {{0, 100}, {0, 10}}), "0-110/130");
  EXPECT_EQ(passes_of("minimize 0 0 9 9\nrun 30", {{0, 7}, {7, 17}}), "0-7/? 7-17/37");
}

TEST(Lammps, FormulasLoopsAndConditionsAreFollowed) {
  EXPECT_EQ(passes_of("variable n equal 10\nvariable n equal 2*$n\nrun $n", {{0, 5}}), "0-5/20");
  EXPECT_EQ(passes_of("run 100 every 10 NULL", {{0, 10}, {10, 20}}), "0-20/100");
  EXPECT_EQ(passes_of("timestep 0.002\nrun $(round(3/dt))", {{0, 5}}), "0-5/1500");
  EXPECT_EQ(
      passes_of("variable a equal 9\nvariable b equal v_a\nvariable a equal 5\nrun $b", {{0, 5}}),
      "0-5/5");
  EXPECT_EQ(passes_of("variable i loop 3\nlabel a\nrun 10\nnext i\njump SELF a\nrun 500",
                      {{0, 10}, {10, 15}}),
            "0-15/530");
  EXPECT_EQ(passes_of("variable a equal 1\nif \"$a > 0\" then \"run 5\" else \"run 7\"\nrun 100",
                      {{0, 3}}),
            "0-3/105");
}

TEST(Lammps, AnInputThatCannotBeFollowedGivesNoEnd) {
  EXPECT_EQ(passes_of("run $(floor(temp))", {{0, 5}}), "0-5/?");
  EXPECT_EQ(passes_of("if \"$a\" then \"run 5\"\nrun 100", {{0, 5}}), "0-5/?");
  EXPECT_EQ(passes_of("include missing\nrun 100", {{0, 5}}), "0-5/?");
  EXPECT_EQ(passes_of("include FOLDER/in\nrun 100", {{0, 5}}), "0-5/?");
  EXPECT_EQ(passes_of("run 10", {{0, 10, 20, 30}}), "0-30/?");
}

TEST(ProgressReader, AReturnToTheStartIsANewPassButARetriedStepIsNot) {
  OutputReader reader = reader_of(R"(step (\S+))", true);
  for (const char* line :
       {"step 1", "step 2", "step 5", "step 4", "step nan", "step -3", "step 1e999"})
    reader.read_line(line);
  EXPECT_EQ(
      reader.run()->progress(),
      (Progress{.pass = 1, .position = 5, .first = 1, .moves = 2, .lines = 4, .last_rise = 3}));
  EXPECT_EQ(reader.run()->state().bad_position.view(), "1e999");
  reader.read_line("step 1");
  EXPECT_EQ(reader.run()->progress(),
            (Progress{.pass = 2, .position = 1, .first = 1, .lines = 5, .last_rise = 3}));
}

TEST(LineSplitter, JoinsPiecesAndPassesOverWhatIsTooLongOrFollowsAGap) {
  std::vector<std::string> lines;
  LineSplitter splitter([&](std::string_view line) { lines.emplace_back(line); });
  splitter.add("on");
  splitter.add("e\r\ntwo\rstep 1");
  splitter.skip_line();
  splitter.add("000\nthree\n" + std::string(LineSplitter::longest_line, 'x'));
  splitter.add("step 9\nfour");
  splitter.end_line();
  EXPECT_THAT(lines, ElementsAre("one", "two", "three", "four"));
}

TEST(FollowedFiles, ALogThatIsCutBackToACheckpointIsNotReadAgain) {
  const ScratchFolder folder;
  const std::string kept = detail::format_text("{:#>300}\nstep 1\nstep 2\n", "");
  std::vector<std::string> lines;
  FollowedFiles files(folder.write("log", kept + "step 3\n"), false,
                      [&](std::string_view line) { lines.emplace_back(line); });
  const auto read_all = [&] {
    while (files.read()) {
    }
  };
  fs::resize_file(folder.path / "log", kept.size());
  folder.write("log", "step 3 again\n", std::ios::app);
  read_all();
  fs::rename(folder.write("copy", kept + "step 3 again\nstep 4\n"), folder.path / "log");
  read_all();
  folder.write("log", detail::format_text("{:\n>400}longer and new\n", ""));
  read_all();
  EXPECT_THAT(lines, ElementsAre("step 3 again", "step 4", "longer and new"));
}

double position_after(const std::string& pattern,
                      const std::vector<std::pair<int, std::string>>& lines) {
  OutputReader reader = reader_of(pattern, false);
  for (const auto& [source, line] : lines) reader.read_line(line, source);
  return reader.run()->progress().position.value_or(-1);
}

TEST(ProgressReader, ThreeRisingPositionsReplaceAHigherOneUnlessTheirFileOnlyLags) {
  EXPECT_EQ(position_after("(\\d+)", {{0, "4000"}, {0, "1"}, {0, "2"}}), 4000);
  EXPECT_EQ(position_after("(\\d+)", {{0, "4000"}, {0, "1"}, {0, "2"}, {0, "3"}}), 3);
  EXPECT_EQ(position_after("(\\d+)", {{0, "4000"}, {1, "1"}, {1, "2"}, {1, "3"}}), 4000);
}

TEST(ProgressReader, MatchesWithoutColourCodesAndInAnyEncoding) {
  EXPECT_EQ(position_after("^step (\\d+)$", {{0, "\x1b[1;32mstep \x1b(B\x1b]0;7\a12\x1b[0m"}}), 12);
  EXPECT_EQ(position_after("(\\d+)", {{0, "\x1b[32mstep 7"}}), 7);
  EXPECT_EQ(position_after("^.*tape (\\d+)", {{0, "\xe9tape 7"}}), 7);
}

TEST(ProgressReader, APatternThatNamesADigitTellsLinesOfOneShapeApart) {
  for (const char* pattern : {"rank 0 at (\\d+)", "rank [0-2] at (\\d+)", "rank \\x30 at (\\d+)"})
    EXPECT_EQ(position_after(pattern, {{0, "rank 0 at 5"}, {0, "rank 3 at 9"}}), 5) << pattern;
}

TEST(Position, IsReadAsProgramsPrintItUnlessThatIsAmbiguous) {
  const std::map<std::string, double> read{
      {"10,000", 1e4}, {"1_000", 1e3},    {"0.1-100", 1e-101}, {"1.5,", 1.5},
      {"1.5s", 1.5},   {"3.0D-03", 3e-3}, {" +12: ", 12},      {"1,234,567.5", 1234567.5}};
  for (const auto& [text, value] : read) EXPECT_EQ(position_in(text), value) << text;
  for (const char* text : {"", ",", "10k", "5ms", "1,5", "0,500", "3-100", "-1", "nan", "1/2"})
    EXPECT_EQ(position_in(text), std::nullopt) << text;
  EXPECT_EQ(position_in("1,500", Measure::time), std::nullopt);
  EXPECT_THAT(std::string(problem_of_position("1,500")), testing::HasSubstr("ambiguous"));
}

TEST(OpenFoam, TheEndIsFoundHoweverItsFileIsLaidOut) {
  const ScratchFolder folder;
  fs::create_directory(folder.path / "system");
  for (const char* text :
       {"startTime 0; endTime 0.5;", "endTime\r\n  0.5\r\n;", "T 0.5;\nendTime ${T};",
        "\357\273\277endTime 0.5;", "endTime 0.5;\n/* r\xe9glage\nendTime 2;\n*/",
        "FoamFile { version 2; }\nendTime 0.5; // ok",
        "endTime 0.5;\nfunctions\n{\n  probe { endTime ${T}; } // }\n  endTime 2;\n}"}) {
    folder.write("system/controlDict", text);
    EXPECT_EQ(reader_of("openfoam", {".", {"icoFoam", "-case", folder.path}}).run()->progress().end,
              0.5)
        << text;
  }
}

TEST(ProgressReader, TheCpuTimeOfInnerIterationsIsNotTakenForAClockThatStartsAgain) {
  OutputReader reader = reader_of("nwchem", Invocation{});
  for (int step = 1; step <= 9; ++step) {
    reader.read_line(detail::format_text(
        "                 1     -154.0622751502  2.35D-01  5.00D-02      {}.0", step));
    reader.read_line(detail::format_text(
        "@    {}    -154.06 -1.4D-02  0.01299  0.00409  0.13153  0.32873      {}0.0", step, step));
  }
  EXPECT_EQ(reader.run()->state().clock.elapsed(), 90);
}

}  // namespace
}  // namespace rankbar::cli
