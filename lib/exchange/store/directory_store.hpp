#pragma once

#include <memory>
#include <string>
#include <unordered_map>

#include "exchange/store/folders.hpp"
#include "exchange/store/snapshot_store.hpp"
#include "system/clock.hpp"
#include "system/file.hpp"

namespace rankbar::detail {

/// Snapshots in a run's folder, with a file for each rank. It needs atomic rename, and no locks.
/// In a large job the reader opens only the files to which the folder's listing gives a new inode.
class DirectoryStore : public SnapshotStore {
 public:
  DirectoryStore(std::shared_ptr<RunFolder> folder, std::string_view suffix)
      : folder_(std::move(folder)), suffix_(suffix) {}

  /// For reading a folder that may be another user's.
  DirectoryStore(std::filesystem::path folder, std::string_view suffix)
      : path_(std::move(folder)), suffix_(suffix) {}

  void put(const RankSnapshot& snapshot) override;
  StoreContents collect() override;
  std::string run_name() override { return path(); }
  void clean_up(int rank) override;

 private:
  struct SeenFile {
    FileVersion version;
    // A failed write marks the file but leaves it its inode, so one that is overdue is opened too.
    double period = never;
    double due_at = never;
  };

  std::filesystem::path path() const { return folder_ ? folder_->path() : path_; }
  std::string name_of(const RankSnapshot& snapshot) const;
  std::optional<StoredSnapshot> read(const std::filesystem::path& file, SeenFile& seen);

  std::shared_ptr<RunFolder> folder_;
  std::filesystem::path path_;
  std::string suffix_;
  bool has_collected_ = false;
  bool is_large_ = false;
  std::unordered_map<std::string, SeenFile> seen_;
};

}  // namespace rankbar::detail
