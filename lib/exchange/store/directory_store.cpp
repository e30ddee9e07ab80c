#include "exchange/store/directory_store.hpp"

#include <unistd.h>

#include <algorithm>

#include "exchange/store/periods.hpp"
#include "system/format.hpp"
#include "system/replace_file.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view last_mark = ".last";

bool is_of_an_open_job(const std::filesystem::path& path) try {
  if (exists(path.parent_path() /
             format_text("{}{}{}", path.stem().native(), last_mark, path.extension().native())))
    return false;
  FileVersion version;
  const std::string bytes = read_if_changed(path, most_snapshot_bytes, version).value_or("");
  return bytes.empty() || !is_last(decode_snapshot(bytes));
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

/// A file that is replaced twice may get its first inode back, and the reader would pass over it.
/// No later write would make up for a last snapshot, so that gets a new name.
std::string DirectoryStore::name_of(const RankSnapshot& snapshot) const {
  const int rank = snapshot.report.rank;
  const bool is_marked = snapshot.ranks >= large_job && rank != 0 && is_last(snapshot);
  return format_text("{}{}{}", rank, is_marked ? last_mark : "", suffix_);
}

void DirectoryStore::put(const RankSnapshot& snapshot) {
  const std::filesystem::path file = path() / name_of(snapshot);
  try {
    replace_private_file(file, encode(snapshot));
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        format_text(R"(cannot write "{}": {})", file.native(), error.code().message()));
  }
}

void DirectoryStore::clean_up(int rank) {
  const std::filesystem::path folder = path();
  for (const auto suffix : {std::string_view(suffix_), answer_suffix, stop_answer_suffix})
    unlink((folder / format_text("{}{}", rank, suffix)).c_str());
  unlink((folder / format_text("{}{}{}", rank, last_mark, suffix_)).c_str());
  for (const auto name : {request_name, stop_request_name}) unlink((folder / name).c_str());
  // These two succeed for the last rank to go.
  if (rmdir(folder.c_str()) == 0) rmdir(folder.parent_path().c_str());
  if (rank == 0) clear_old_jobs(folder_->root());
}

/// Nothing if the file has not changed.
std::optional<StoredSnapshot> DirectoryStore::read(const std::filesystem::path& file,
                                                   SeenFile& seen) {
  seen.due_at = monotonic_time() + seen.period;
  const auto bytes = read_if_changed(file, most_snapshot_bytes, seen.version);
  if (!bytes || bytes->empty()) return std::nullopt;  // an empty one only holds a rank's place
  StoredSnapshot stored{decode_snapshot(*bytes), std::nullopt};
  const RankSnapshot& snapshot = stored.snapshot;
  if (file.filename() != name_of(snapshot)) throw std::runtime_error("is another rank's");
  is_large_ = snapshot.ranks >= large_job;
  seen.period = is_last(snapshot) ? never : 1.5 * snapshot.period;
  seen.due_at = monotonic_time() + seen.period;
  if (seen.version.failed_at > 0)
    stored.outdated_by = std::max(0.0, seen.version.failed_at - seen.version.modified_at);
  return stored;
}

StoreContents DirectoryStore::collect() {
  const std::filesystem::path folder = path();
  const std::vector<FolderEntry> entries = listing_of(folder);
  const double listed_at = monotonic_time();
  const bool only_rank_0 = folder_ && folder_->rank() != 0;
  const bool first = !std::exchange(has_collected_, true);
  const double now = first ? time_in(folder.parent_path().parent_path()) : 0;
  StoreContents contents;
  if (first && folder_ && is_of_an_open_job(folder_->earlier_snapshot())) {
    contents.problems.emplace_back(
        "two Jobs or pipes of the same name are open at once, so the ranks may mix them up; give "
        "each its own name");
  }
  for (const auto& [name, inode] : entries) {
    const bool is_ours = is_name_in_a_run(name);
    if (name.starts_with('.') || (is_ours && !name.ends_with(suffix_))) continue;
    if (only_rank_0 && !name.starts_with("0.")) continue;
    SeenFile& seen = seen_[name];
    const FileVersion& file = seen.version;
    if (is_large_ && inode == file.inode && listed_at < seen.due_at) continue;
    const std::filesystem::path path = folder / name;
    try {
      if (!is_ours) throw std::runtime_error("is not a file of rankbar's");
      std::optional<StoredSnapshot> stored = read(path, seen);
      if (!stored) continue;
      if (first) stored->age = std::max(0.0, now - std::max(file.modified_at, file.failed_at));
      if (stored->outdated_by) {
        contents.problems.push_back(format_text(
            R"(rank {} cannot write in "{}", so its count is out of date; the disk may be full)",
            stored->snapshot.report.rank, folder.native()));
      }
      contents.snapshots.push_back(*std::move(stored));
    } catch (const TransientError&) {
      contents.incomplete = true;  // over NFS it may have been replaced just now
    } catch (const std::runtime_error& error) {
      contents.problems.push_back(
          format_text(R"("{}" is ignored: it {})", path.native(), error.what()));
    }
  }
  return contents;
}

}  // namespace rankbar::detail
