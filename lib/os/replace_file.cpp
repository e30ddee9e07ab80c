// New content goes into a temporary file, which is then renamed.
//
// An update keeps its temporary file in a lock folder, from before it reads until it renames. To
// cancel updates, a writer removes that folder, which makes the rename fail. While it writes, it
// keeps a plain file under the folder's name, so that no new update can begin.

#include "os/replace_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <random>
#include <system_error>

#include "os/file.hpp"
#include "os/format.hpp"

namespace rankbar::detail {
namespace {

namespace fs = std::filesystem;

/// Removes a file or an empty folder at the end of its scope.
struct RemovedAtEnd {
  ~RemovedAtEnd() { remove(path.c_str()); }

  int (*remove)(const char*);
  fs::path path;
};

/// The file behind a link. Nothing if the path must be written to rather than replaced.
std::optional<fs::path> file_to_replace(const fs::path& path) {
  std::error_code ignored;
  const fs::file_status target = fs::status(path, ignored);
  if (fs::exists(target) && !fs::is_regular_file(target)) return std::nullopt;
  if (!fs::is_symlink(path, ignored)) return path;
  // /dev/stdout is a link that may lead to the job's log.
  if (path.native().starts_with("/dev/") || path.native().starts_with("/proc/"))
    return std::nullopt;
  return fs::weakly_canonical(path.parent_path() / fs::read_symlink(path));
}

fs::path lock_of(const fs::path& real) {
  return real.parent_path() / ("." + real.filename().native().substr(0, 200) + ".rankbar-lock");
}

/// Calls `content` once the temporary file exists in `folder`.
template <class Content>
void rename_over(const fs::path& real, const fs::path& folder, mode_t mode,
                 const Content& content) {
  // Hosts that share the folder may share process ids too.
  const fs::path draft = folder / format_text(".rankbar-{:08x}.tmp", std::random_device{}());
  File file = File::open(draft, O_WRONLY | O_CREAT | O_EXCL, mode);
  try {
    file.write(content());
    // NFS reports a full disk only at a close.
    if (::close(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) != 0) throw_errno();
    file = {};
    if (::rename(draft.c_str(), real.c_str()) != 0) throw_errno();
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

}  // namespace

void replace_file(const fs::path& path, std::string_view content) {
  const std::optional<fs::path> real = file_to_replace(path);
  if (!real) return append_to_file(path, content);
  rename_over(*real, real->parent_path(), 0666, [content] { return content; });
}

void replace_private_file(const fs::path& path, std::string_view content) try {
  rename_over(path, path.parent_path(), 0600, [content] { return content; });
} catch (const std::system_error&) {
  ::chmod(path.c_str(), S_IRUSR);
  throw;
}

bool try_update_file(const fs::path& path, const std::function<std::string()>& updated) try {
  const std::optional<fs::path> real = file_to_replace(path);
  if (!real) throw std::system_error(std::make_error_code(std::errc::not_supported));
  if (::mkdir(lock_of(*real).c_str(), 0777) != 0) throw_errno();
  const RemovedAtEnd lock{::rmdir, lock_of(*real)};
  rename_over(*real, lock.path, 0666, updated);
  return true;
} catch (const std::system_error& error) {
  const int code = error.code().value();
  if (code != EEXIST && code != ENOENT && code != ENOTDIR) throw;
  return false;
}

void remove_abandoned_update(const fs::path& path, double began_before) {
  std::error_code ignored;
  const double began = modified_at(lock_of(path));
  if (began > 0 && began < began_before) fs::remove_all(lock_of(path), ignored);
}

void replace_file_cancelling_updates(const fs::path& path, std::string_view content) {
  const std::optional<fs::path> real = file_to_replace(path);
  if (!real) return append_to_file(path, content);
  const RemovedAtEnd lock{::unlink, lock_of(*real)};
  // Another update may begin between the removal and the next attempt. The content is written even
  // if no attempt succeeds.
  constexpr int most_attempts = 100;
  std::error_code ignored;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    if (File(::open(lock.path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) ||
        errno != EEXIST)
      break;
    fs::remove_all(lock.path, ignored);
  }
  replace_file(path, content);
}

}  // namespace rankbar::detail
