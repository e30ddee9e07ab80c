#pragma once

#include <map>
#include <memory>
#include <string>

#include "exchange/store/folders.hpp"
#include "exchange/store/snapshot_store.hpp"
#include "system/file.hpp"

namespace rankbar::detail {

/// Snapshots in a run's folder, with a file for each rank. It needs atomic rename, and neither
/// locks nor clocks that agree.
class DirectoryStore : public SnapshotStore {
 public:
  DirectoryStore(std::shared_ptr<RunFolder> folder, std::string_view suffix)
      : folder_(std::move(folder)), suffix_(suffix) {}

  /// For reading a folder that may be another user's.
  DirectoryStore(std::filesystem::path folder, std::string_view suffix)
      : path_(std::move(folder)), suffix_(suffix) {}

  void put(const RankSnapshot& snapshot) override;
  StoreContents collect() override;
  void clean_up(int rank) override;

 private:
  std::filesystem::path path() const { return folder_ ? folder_->path() : path_; }

  std::shared_ptr<RunFolder> folder_;
  std::filesystem::path path_;
  std::string suffix_;
  bool has_collected_ = false;
  std::map<std::string, FileVersion> seen_;
};

}  // namespace rankbar::detail
