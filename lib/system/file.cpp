#include "system/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <random>
#include <system_error>

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

std::optional<struct stat> stat_of(int descriptor) {
  struct stat info {};
  return fstat(descriptor, &info) == 0 ? std::optional(info) : std::nullopt;
}

/// Taken as the library loads, before MPI has opened anything.
const std::optional<struct stat> first_standard_error = stat_of(STDERR_FILENO);

}  // namespace

File::File(int descriptor) : descriptor_(descriptor) {
  if (descriptor >= 0 && descriptor <= STDERR_FILENO) {
    descriptor_ = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(descriptor);
  }
}

File& File::operator=(File&& other) noexcept {
  const File old(std::move(*this));
  descriptor_ = std::exchange(other.descriptor_, -1);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open(const fs::path& path, int flags, mode_t mode) {
  File file(::open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  if (!file) throw_errno();
  return file;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd room{descriptor_, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      throw_errno();
    }
  }
}

std::string File::read(std::size_t limit) const {
  std::string content;
  std::array<char, 16384> block;
  while (content.size() < limit) {
    const ssize_t got =
        ::read(descriptor_, block.data(), std::min(block.size(), limit - content.size()));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) throw_errno();
    if (got > 0) content.append(block.data(), static_cast<std::size_t>(got));
  }
  return content;
}

void replace_file(const fs::path& path, std::string_view content, mode_t mode) {
  std::error_code ignored;
  const fs::file_status target = fs::status(path, ignored);
  const bool is_link = fs::is_symlink(path, ignored);
  // /dev/stdout is a link that may lead to the job's log.
  if ((fs::exists(target) && !fs::is_regular_file(target)) ||
      (is_link && (path.native().starts_with("/dev/") || path.native().starts_with("/proc/")))) {
    return append_to_file(path, content);
  }
  const fs::path real =
      is_link ? fs::weakly_canonical(path.parent_path() / fs::read_symlink(path)) : path;
  // Hosts that share the folder may share process ids too.
  const fs::path draft =
      real.parent_path() / fmt::format(".rankbar-{:08x}.tmp", std::random_device{}());
  File file = File::open(draft, O_WRONLY | O_CREAT | O_EXCL, mode);
  try {
    file.write(content);
    // NFS reports a full disk only at a close.
    if (::close(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) != 0) throw_errno();
    file = {};
    if (::rename(draft.c_str(), real.c_str()) != 0) throw_errno();
  } catch (const std::system_error&) {
    ::unlink(draft.c_str());
    throw;
  }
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

}  // namespace rankbar::detail
