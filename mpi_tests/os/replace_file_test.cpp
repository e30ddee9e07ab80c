#include "os/replace_file.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "os/file.hpp"
#include "support/scratch_folder.hpp"

namespace rankbar::detail {
namespace {

class FileUpdate : public testing::Test {
 protected:
  std::string content() const { return File::open(path, O_RDONLY).read(1 << 20); }
  bool add_mark() const {
    return try_update_file(path, [this] { return content() + "!"; });
  }

  const ScratchFolder folder;
  const std::filesystem::path path = folder.write("status.json", "old");
};

TEST_F(FileUpdate, ChangesTheFileAndLeavesNothingElse) {
  EXPECT_TRUE(add_mark());
  EXPECT_EQ(content(), "old!");
  EXPECT_THROW(try_update_file(path, []() -> std::string { throw std::runtime_error("no"); }),
               std::runtime_error);
  EXPECT_EQ(content(), "old!");
  EXPECT_THAT(entries_of(folder.path), testing::ElementsAre(path));
}

TEST_F(FileUpdate, IsRefusedWhileAnotherIsUnderWay) {
  EXPECT_TRUE(try_update_file(path, [this] { return add_mark() ? "both" : "one"; }));
  EXPECT_EQ(content(), "one");
}

TEST_F(FileUpdate, IsCancelledByAWriteAfterItHasReadAlsoThroughALink) {
  std::filesystem::create_symlink(path, folder.path / "link");
  EXPECT_FALSE(try_update_file(path, [this] {
    const std::string old = content();
    replace_file_cancelling_updates(folder.path / "link", "new");
    return old + "!";
  }));
  EXPECT_EQ(content(), "new");
  EXPECT_EQ(entries_of(folder.path).size(), 2);
  EXPECT_TRUE(add_mark());
  EXPECT_EQ(content(), "new!");
}

TEST_F(FileUpdate, WorksAgainAfterAKilledUpdateOnceAWriteHasRemovedItsLock) {
  std::filesystem::create_directory(folder.path / ".status.json.rankbar-lock");
  folder.write(".status.json.rankbar-lock/.rankbar-0.tmp", "");
  EXPECT_FALSE(add_mark());
  replace_file_cancelling_updates(path, "new");
  EXPECT_TRUE(add_mark());
  EXPECT_THAT(entries_of(folder.path), testing::ElementsAre(path));
}

TEST_F(FileUpdate, NeverUndoesAWriteHoweverManyRace) {
  std::atomic<bool> is_over{false};
  std::vector<std::thread> updaters(3);
  for (std::thread& updater : updaters) {
    updater = std::thread([&] {
      for (; !is_over; std::this_thread::yield()) add_mark();
    });
  }
  for (int write = 0; write < 300; ++write) {
    const std::string text = std::to_string(write) + ".";
    replace_file_cancelling_updates(path, text);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    EXPECT_THAT(content(), testing::StartsWith(text));
  }
  is_over = true;
  for (std::thread& updater : updaters) updater.join();
}

}  // namespace
}  // namespace rankbar::detail
