#include "os/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <system_error>
#include "os/format.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

std::optional<struct stat> stat_of(int descriptor) {
  struct stat info {};
  return fstat(descriptor, &info) == 0 ? std::optional(info) : std::nullopt;
}

std::pair<dev_t, ino_t> identity_of(int descriptor) {
  const auto info = stat_of(descriptor);
  return info ? std::pair(info->st_dev, info->st_ino) : std::pair<dev_t, ino_t>();
}

/// Errors that a retry will not fix, unlike a file server's temporary failures.
bool is_permanent(const std::error_code& error) {
  return std::ranges::count(std::array{ENOENT, ENOTDIR, EACCES, EPERM, ELOOP, ENAMETOOLONG, ENXIO},
                            error.value()) > 0;
}

std::vector<std::string> list_folder(const fs::path& folder, std::error_code& error) {
  std::vector<std::string> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  while (listing) {
    errno = 0;
    const dirent* entry = readdir(listing.get());  // NOLINT(concurrency-mt-unsafe): not shared
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") entries.emplace_back(name);
  }
  error.assign(errno, std::generic_category());
  return entries;
}

std::vector<fs::path> paths_in(const fs::path& folder, const std::vector<std::string>& entries) {
  std::vector<fs::path> paths;
  paths.reserve(entries.size());
  for (const std::string& name : entries) paths.push_back(folder / name);
  return paths;
}

double seconds_of(const timespec& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

/// Taken as the library loads, before MPI has opened anything.
const std::optional<struct stat> first_standard_error = stat_of(STDERR_FILENO);

}  // namespace

void throw_errno() { throw std::system_error(errno, std::generic_category()); }

File::File(int descriptor) : descriptor_(descriptor) {
  if (descriptor >= 0 && descriptor <= STDERR_FILENO) {
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(descriptor);
  }
  if (descriptor_ >= 0) identity_ = identity_of(descriptor_);
}

int File::descriptor() const {
  if (descriptor_ < 0) return -1;
  // fstat can fail because of a file server; only EBADF means that the descriptor is gone.
  const auto info = stat_of(descriptor_);
  const bool is_ours = info ? std::pair(info->st_dev, info->st_ino) == identity_ : errno != EBADF;
  return is_ours || identity_.second == 0 ? descriptor_ : -1;
}

File File::duplicate() const {
  return File(fcntl(descriptor(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

File& File::operator=(File&& other) noexcept {
  const File old(std::move(*this));
  descriptor_ = std::exchange(other.descriptor_, -1);
  identity_ = other.identity_;
  return *this;
}

File::~File() {
  if (descriptor() >= 0) ::close(descriptor_);
}

File File::open(const fs::path& path, int flags, mode_t mode) {
  File file(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  if (!file) throw_errno();
  return file;
}

void write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{descriptor, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      throw_errno();
    }
  }
}

void File::write(std::string_view bytes) const { write_all(descriptor(), bytes); }

std::string File::read_some(std::size_t limit) const {
  std::array<char, 16384> block;
  for (;;) {
    const ssize_t got = ::read(descriptor(), block.data(), std::min(block.size(), limit));
    if (got >= 0) return {block.data(), static_cast<std::size_t>(got)};
    if (errno != EINTR) throw_errno();
  }
}

std::string File::read(std::size_t limit) const {
  std::string content;
  while (content.size() < limit) {
    const std::string piece = read_some(limit - content.size());
    if (piece.empty()) break;
    content += piece;
  }
  return content;
}

std::optional<std::string> read_if_changed(const fs::path& path, std::size_t limit,
                                           FileVersion& version) try {
  // NFS may answer a stat from its cache, but revalidates on open. O_NONBLOCK is in case of a FIFO.
  const File file = File::open(path, O_RDONLY | O_NONBLOCK);
  const auto info = stat_of(file.descriptor());
  if (!info) throw_errno();
  if (!S_ISREG(info->st_mode)) throw std::runtime_error("is not a regular file");
  const FileVersion found{info->st_ino, info->st_size, seconds_of(info->st_mtim),
                          (info->st_mode & 0777) == S_IRUSR ? seconds_of(info->st_ctim) : 0};
  if (std::exchange(version, found) == found) return std::nullopt;
  if (static_cast<std::size_t>(found.size) > limit) {
    throw std::runtime_error(
        format_text("is too large: {} bytes, where the limit is {}", found.size, limit));
  }
  return file.read(limit);
} catch (const std::system_error& error) {
  version = {};
  const std::string problem = "cannot be read: " + error.code().message();
  if (is_permanent(error.code())) throw std::runtime_error(problem);
  throw TransientError(problem);
}

double modified_at(const fs::path& path) {
  struct stat info {};
  return stat(path.c_str(), &info) == 0 ? seconds_of(info.st_mtim) : 0;
}

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code ignored;
  return paths_in(folder, list_folder(folder, ignored));
}

std::vector<fs::path> all_entries_of(const fs::path& folder) {
  return paths_in(folder, listing_of(folder));
}

std::vector<std::string> listing_of(const fs::path& folder) {
  std::error_code error;
  std::vector<std::string> entries = list_folder(folder, error);
  if (!error || is_permanent(error)) return entries;
  throw TransientError(format_text(R"("{}" cannot be read: {})", folder.native(), error.message()));
}

std::vector<int> open_descriptors() {
  std::vector<int> numbers;
  for (const auto& entry : entries_of("/proc/self/fd"))
    numbers.push_back(std::stoi(entry.filename()));
  std::erase_if(numbers, [](int one) { return fcntl(one, F_GETFD) < 0; });  // the listing's own
  return numbers;
}

void append_to_file(const fs::path& path, std::string_view content) {
  const File file = File::open(path, O_WRONLY | O_CREAT | O_APPEND);
  const ssize_t written = ::write(file.descriptor(), content.data(), content.size());
  if (written < 0) throw_errno();
  try {
    file.write(content.substr(static_cast<std::size_t>(written)));
  } catch (const std::system_error&) {
    const off_t end = lseek(file.descriptor(), 0, SEEK_CUR);
    if (end >= written) std::ignore = ftruncate(file.descriptor(), end - written);
    throw;
  }
}

File standard_error() {
  const auto now = stat_of(STDERR_FILENO);
  if (!now || !first_standard_error) return {};
  const bool same =
      now->st_dev == first_standard_error->st_dev && now->st_ino == first_standard_error->st_ino;
  // What freopen() and dup2() put there is inheritable, and a file, a terminal or a pipe.
  const bool redirected =
      (fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) == 0 &&
      (S_ISREG(now->st_mode) || S_ISFIFO(now->st_mode) || isatty(STDERR_FILENO) != 0);
  if (!same && !redirected) return {};
  return File(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

void make_private_folders(const fs::path& folder) {
  fs::path made;
  for (const fs::path& part : folder) {
    made /= part;
    // An automounter or a read-only parent may refuse to make a folder that is there.
    if (mkdir(made.c_str(), 0700) != 0 && errno != EEXIST && !fs::is_directory(made)) {
      throw std::system_error(errno, std::generic_category());
    }
  }
}

bool refresh_folder(const fs::path& folder) {
  return static_cast<bool>(File(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
}

}  // namespace rankbar::detail
