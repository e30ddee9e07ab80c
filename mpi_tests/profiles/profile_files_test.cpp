#include "profiles/profile_files.hpp"

#include <gmock/gmock.h>

#include "os/file.hpp"
#include "os/replace_file.hpp"
#include "profiles/profile_follower.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::detail {
namespace {

Profile small_profile() {
  return {.duration = 10,
          .bars = {{"work", {1, false, {{1, {1, false, 0}, 5}, {9, {1, true, 5}, 5}}}}},
          .pauses = {{1, 8}}};
}

RunIdentity identity_of(const Strings& command) { return RunIdentity::of(command, "", "").value(); }

TEST(ProfileFiles, AProgramIsItsFileOrItsScript) {
  EXPECT_EQ(identity_of({"./a", "1"}).program, identity_of({"/bin/a", "2"}).program);
  EXPECT_NE(identity_of({"a", "1", "2"}).arguments, identity_of({"a", "12"}).arguments);
  EXPECT_EQ(identity_of({"python", "a.py"}).program,
            identity_of({"python3", "-u", "a.py"}).program);
  EXPECT_NE(identity_of({"python", "a.py"}).program, identity_of({"python", "b.py"}).program);
  EXPECT_FALSE(RunIdentity::of({"python", "-i"}, "", ""));
}

TEST(ProfileFiles, TheirNumberIsBoundedAndOtherFilesStay) {
  const ScratchFolder folder;
  replace_file(folder.path / "notes.json", "mine");
  for (int run = 0; run < 10; ++run)
    save_profile(folder.path, identity_of({"a", std::to_string(run)}), small_profile(), run);
  EXPECT_EQ(load_profiles(folder.path, identity_of({"a"})).size(), 4);
  for (int program = 0; program < 210; ++program)
    save_profile(folder.path, identity_of({std::to_string(program)}), small_profile(), 0);
  EXPECT_EQ(entries_of(folder.path).size(), 201);
  EXPECT_TRUE(std::filesystem::exists(folder.path / "notes.json"));
}

TEST(ProfileFiles, ADamagedOneIsPassedOverOrGivesAnEtaThatIsANumber) {
  const ScratchFolder folder;
  const RunIdentity identity = identity_of({"a"});
  save_profile(folder.path, identity, small_profile(), 7);
  const std::filesystem::path path = entries_of(folder.path).at(0);
  FileVersion any;
  const std::string whole = read_if_changed(path, 1000, any).value();
  const auto load = [&](const std::string& text) {
    replace_file(path, text);
    return load_profiles(folder.path, identity);
  };
  EXPECT_TRUE(load(whole).at(0).has_same_arguments);
  std::string later = whole;
  later.insert(later.find("_profile\":") + 10, "9");
  EXPECT_THAT(load(later), testing::IsEmpty());
  for (std::size_t place = 0; place + 2 < whole.size(); ++place) {
    EXPECT_THAT(load(whole.substr(0, place)), testing::IsEmpty());
    for (const char* damage : {"", "0", "-1", "1e300", "[]"}) {
      for (StoredProfile& stored : load(std::string(whole).replace(place, 1, damage))) {
        ProfileFollower follower(std::move(stored.profile));
        for (const double now : {1, 2, 3, 4, 5}) {
          const auto expected =
              follower.observe(now, {{"work", {.position = {1, false, now}, .ranks = 1}}});
          const double left = expected ? expected->left.value_or(0) : 0;
          EXPECT_TRUE(left >= 0 && left < 1e12) << place << damage;
        }
      }
    }
  }
}

TEST(RunIdentity, OfPythonIsThatOfItsScript) {
  const auto program_of = [](const Strings& command) {
    return RunIdentity::of(command, "", "").value().program;
  };
  const std::string script = program_of({"python", "x.py"});
  EXPECT_EQ(program_of({"python3", "-W", "ignore", "-uXdev", "x.py"}), script);
  EXPECT_EQ(program_of({"python", "-m", "rankbar", "--local-rank=0", "x.py"}), script);
  EXPECT_NE(program_of({"python", "-m", "rankbar", "-m", "y"}),
            program_of({"python", "-mrankbar", "z.py"}));
}

}  // namespace
}  // namespace rankbar::detail
