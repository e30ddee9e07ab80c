#include "logs/followed_files.hpp"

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

std::vector<std::filesystem::path> paths_matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);  // NOLINT(concurrency-mt-unsafe): without ~
  std::vector<std::filesystem::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

void FollowedFiles::move_to(Followed& followed, off_t offset) {
  const off_t size = std::min(offset, piece_of_file);
  followed.offset = offset;
  followed.head = bytes_at(followed.file, 0, std::min(offset, compared_bytes));
  followed.tail = bytes_at(followed.file, offset - size, size);
  followed.lines.skip_line();
  if (followed.tail.empty() || followed.tail.back() == '\n') followed.lines.end_line();
}

void FollowedFiles::open_new_files(bool from_the_end) {
  for (const std::filesystem::path& path :
       is_glob_ ? paths_matching(path_) : std::vector<std::filesystem::path>{path_}) {
    struct stat state {};
    // Reading from a pipe would take lines away from its real reader.
    if (stat(path.c_str(), &state) != 0 || !S_ISREG(state.st_mode)) continue;
    if (files_.contains(path) && files_.at(path).inode == state.st_ino) continue;
    detail::File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) continue;
    // A file that takes another's place is treated as that one, rewritten.
    Followed& followed = files_.try_emplace(path, Followed{LineSplitter(on_line_)}).first->second;
    followed.file = std::move(file);
    followed.inode = state_of(followed.file).st_ino;
    if (from_the_end) move_to(followed, state_of(followed.file).st_size);
  }
}

/// For a file that has been rewritten. A program that resumes may cut its log back to a checkpoint,
/// and what is left of it is old.
off_t FollowedFiles::start_of_new_bytes(const Followed& followed) {
  const off_t from = followed.offset - std::ssize(followed.tail);
  const std::string now = bytes_at(followed.file, from, std::ssize(followed.tail));
  const std::string_view same(now.begin(), std::ranges::mismatch(now, followed.tail).in1);
  if (from == 0 || std::ssize(same) >= compared_bytes)
    return from + static_cast<off_t>(same.rfind('\n') + 1);
  const bool was_cut_further_back = bytes_at(followed.file, 0, compared_bytes) == followed.head;
  return was_cut_further_back ? state_of(followed.file).st_size : 0;
}

bool FollowedFiles::read_more(Followed& followed, const OnBytes& on_bytes) {
  const off_t kept = std::min(std::ssize(followed.tail), compared_bytes);
  buffer_.resize(compared_bytes + piece_of_file);
  const ssize_t got = pread(followed.file.descriptor(), buffer_.data(),
                            static_cast<std::size_t>(kept + piece_of_file), followed.offset - kept);
  const std::string_view bytes(buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  const std::string_view old = bytes.substr(0, static_cast<std::size_t>(kept));
  if (std::ssize(old) < kept || !followed.tail.ends_with(old)) {
    move_to(followed, start_of_new_bytes(followed));
    return true;
  }
  const std::string_view added = bytes.substr(old.size());
  if (followed.offset < compared_bytes) followed.head = bytes.substr(0, compared_bytes);
  followed.offset += std::ssize(added);
  if (on_bytes) on_bytes(added);
  followed.lines.add(added);
  if (std::ssize(added) == piece_of_file) followed.tail.clear();
  followed.tail += added;
  followed.tail.erase(
      0, followed.tail.size() - std::min<std::size_t>(followed.tail.size(), piece_of_file));
  return std::ssize(added) == piece_of_file;
}

bool FollowedFiles::read(const OnBytes& on_bytes) {
  const auto read_all = [&] {
    return std::ranges::count_if(files_,
                                 [&](auto& one) { return read_more(one.second, on_bytes); }) > 0;
  };
  if (read_all()) return true;  // a file that has been replaced is read to its end first
  open_new_files(false);
  return read_all();
}

void FollowedFiles::finish() {
  for (auto& [path, followed] : files_) followed.lines.end_line();
}

}  // namespace rankbar::cli
