#include "exchange/store/directory_store.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace rankbar::detail {
namespace {

bool is_of_an_open_job(const std::filesystem::path& path) try {
  FileVersion version;
  const std::string bytes = read_if_changed(path, most_snapshot_bytes, version).value_or("");
  return bytes.empty() || !is_last(decode_snapshot(bytes));
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

void DirectoryStore::put(const RankSnapshot& snapshot) {
  const std::filesystem::path file = path() / fmt::format("{}{}", snapshot.report.rank, suffix_);
  try {
    replace_private_file(file, encode(snapshot));
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        fmt::format(R"(cannot write "{}": {})", file.native(), error.code().message()));
  }
}

void DirectoryStore::clean_up(int rank) {
  const std::filesystem::path folder = path();
  for (const auto suffix : {std::string_view(suffix_), answer_suffix, stop_answer_suffix})
    unlink((folder / fmt::format("{}{}", rank, suffix)).c_str());
  for (const auto name : {request_name, stop_request_name}) unlink((folder / name).c_str());
  // These two succeed for the last rank to go.
  if (rmdir(folder.c_str()) == 0) rmdir(folder.parent_path().c_str());
  if (rank == 0) clear_old_jobs(folder_->root());
}

StoreContents DirectoryStore::collect() {
  const std::filesystem::path folder = path();
  const std::vector<std::filesystem::path> entries = all_entries_of(folder);
  const bool first = !std::exchange(has_collected_, true);
  const double now = first ? time_in(folder.parent_path().parent_path()) : 0;
  StoreContents contents;
  if (first && folder_ && is_of_an_open_job(folder_->earlier_snapshot())) {
    contents.problems.emplace_back(
        "two Jobs or pipes of the same name are open at once, so the ranks may mix them up; give "
        "each its own name");
  }
  for (const std::filesystem::path& path : entries) {
    const std::string name = path.filename();
    const bool is_ours = is_name_in_a_run(name);
    if (name.starts_with('.') || (is_ours && !name.ends_with(suffix_))) continue;
    try {
      if (!is_ours) throw std::runtime_error("is not a file of rankbar's");
      const auto bytes = read_if_changed(path, most_snapshot_bytes, seen_[name]);
      if (!bytes || bytes->empty()) continue;  // an empty one only holds a rank's place
      StoredSnapshot stored{decode_snapshot(*bytes), std::nullopt};
      if (name != fmt::format("{}{}", stored.snapshot.report.rank, suffix_))
        throw std::runtime_error("is another rank's");
      const FileVersion& file = seen_[name];
      if (first) stored.age = std::max(0.0, now - std::max(file.modified_at, file.failed_at));
      if (file.failed_at > 0) {
        stored.outdated_by = std::max(0.0, file.failed_at - file.modified_at);
        contents.problems.push_back(fmt::format(
            R"(rank {} cannot write in "{}", so its count is out of date; the disk may be full)",
            stored.snapshot.report.rank, folder.native()));
      }
      contents.snapshots.push_back(std::move(stored));
    } catch (const TransientError&) {
      contents.incomplete = true;  // over NFS it may have been replaced just now
    } catch (const std::runtime_error& error) {
      contents.problems.push_back(
          fmt::format(R"("{}" is ignored: it {})", path.native(), error.what()));
    }
  }
  return contents;
}

}  // namespace rankbar::detail
