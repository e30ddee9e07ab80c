#include "cli/run/followed_files.hpp"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>

namespace rankbar::cli {
namespace {

constexpr off_t compared_bytes = 256;
constexpr off_t piece_of_file = 64 << 10;

std::string bytes_at(const detail::File& file, off_t from, off_t size) {
  std::string bytes(static_cast<std::size_t>(size), '\0');
  const ssize_t got = pread(file.descriptor(), bytes.data(), bytes.size(), from);
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

struct stat state_of(const detail::File& file) {
  struct stat state {};
  fstat(file.descriptor(), &state);
  return state;
}

}  // namespace

FollowedFiles::FollowedFiles(std::string path, bool is_glob,
                             std::function<void(std::string_view)> on_line)
    : path_(std::move(path)), is_glob_(is_glob), on_line_(std::move(on_line)) {
  open_new_files(true);
}

std::vector<std::string> FollowedFiles::paths() const {
  if (!is_glob_) return {path_};
  glob_t found{};
  glob(path_.c_str(), GLOB_BRACE, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): without ~
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

void FollowedFiles::move_to(Followed& followed, off_t offset) {
  const off_t size = std::min(offset, compared_bytes);
  followed.offset = offset;
  followed.head = bytes_at(followed.file, 0, size);
  followed.tail = bytes_at(followed.file, offset - size, size);
  followed.lines.skip_line();
  if (followed.tail.empty() || followed.tail.back() == '\n') followed.lines.end_line();
}

void FollowedFiles::open_new_files(bool from_the_end) {
  for (const std::string& path : paths()) {
    struct stat state {};
    // Reading from a pipe would take lines away from its real reader.
    if (stat(path.c_str(), &state) != 0 || !S_ISREG(state.st_mode)) continue;
    const auto known = files_.find(path);
    if (known != files_.end() && known->second.opened_as.st_ino == state.st_ino) continue;
    Followed followed{LineSplitter(on_line_),
                      detail::File(open(path.c_str(), O_RDONLY | O_CLOEXEC))};
    if (!followed.file) continue;
    followed.opened_as = state_of(followed.file);
    followed.has_grown = !from_the_end;
    move_to(followed, from_the_end ? followed.opened_as.st_size : 0);
    files_.insert_or_assign(path, std::move(followed));
  }
}

bool FollowedFiles::read_more(Followed& followed) {
  const off_t kept = std::ssize(followed.tail);
  const std::string bytes = bytes_at(followed.file, followed.offset - kept, kept + piece_of_file);
  if (!bytes.starts_with(followed.tail)) {
    // A program that resumes may cut its log back to a checkpoint. What is left of it is old.
    const bool was_cut_back = std::ssize(followed.head) == compared_bytes &&
                              bytes_at(followed.file, 0, compared_bytes) == followed.head;
    move_to(followed, was_cut_back ? state_of(followed.file).st_size : 0);
    return true;
  }
  const std::string_view added = std::string_view(bytes).substr(followed.tail.size());
  if (followed.offset < compared_bytes) followed.head = bytes.substr(0, compared_bytes);
  followed.offset += std::ssize(added);
  followed.has_grown = followed.has_grown || !added.empty();
  followed.lines.add(added);
  followed.tail = bytes.substr(bytes.size() - std::min<std::size_t>(bytes.size(), compared_bytes));
  return std::ssize(added) == piece_of_file;
}

bool FollowedFiles::read() {
  const auto read_all = [&] {
    return std::ranges::count_if(files_, [](auto& one) { return read_more(one.second); }) > 0;
  };
  if (read_all()) return true;  // a file that has been replaced is read to its end first
  open_new_files(false);
  return read_all();
}

void FollowedFiles::finish() {
  for (auto& [path, followed] : files_) {
    // A quick program may have rewritten the whole file between two looks at it.
    const timespec before = followed.opened_as.st_mtim;
    const timespec now = state_of(followed.file).st_mtim;
    if (!followed.has_grown && (now.tv_sec != before.tv_sec || now.tv_nsec != before.tv_nsec)) {
      move_to(followed, 0);
      while (read_more(followed)) {
      }
    }
    followed.lines.end_line();
  }
}

}  // namespace rankbar::cli
