#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rankbar::detail {

/// Throws the std::system_error of the call that has just failed.
[[noreturn]] void throw_errno();

/// Owns a file descriptor. It is never 0, 1 or 2, even where the application has closed those. An
/// application may also close all descriptors and open files of its own under the same numbers, so
/// a File checks before each use that its number still leads to the same file.
class File {
 public:
  File() = default;
  /// Takes over the result of a call such as open().
  explicit File(int descriptor);
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), identity_(std::move(other.identity_)) {}
  File& operator=(File&& other) noexcept;
  ~File();

  /// Throws std::system_error.
  static File open(const std::filesystem::path& path, int flags, mode_t mode = 0666);

  explicit operator bool() const { return descriptor_ >= 0; }
  /// Negative if there is none, or if the application has closed it or reused its number.
  int descriptor() const;
  File duplicate() const;

  /// Writes all of it, waiting as long as that takes. Throws std::system_error.
  void write(std::string_view bytes) const;
  /// Reads to the end, but no more than `limit` bytes. Throws std::system_error.
  std::string read(std::size_t limit) const;
  /// As `read`, but only what one system call gives. Empty at the end.
  std::string read_some(std::size_t limit) const;

 private:
  int descriptor_ = -1;
  std::pair<dev_t, ino_t> identity_;
};

/// As File::write, for a descriptor that is not ours.
void write_all(int descriptor, std::string_view bytes);

struct FileVersion {
  ino_t inode = 0;
  off_t size = -1;
  double modified_at = 0;  // by the file system's clock
  double failed_at = 0;    // when `replace_private_file` last failed; 0 after a success

  bool operator==(const FileVersion&) const = default;
};

/// A read error that may be temporary, such as NFS's ESTALE. The file itself may be fine.
struct TransientError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The content, or nothing if the file still matches `version`, which is then updated. Only a
/// regular file within the limit is read. Throws TransientError or std::runtime_error, with a
/// message that lacks its subject, such as "is too large".
std::optional<std::string> read_if_changed(const std::filesystem::path& path, std::size_t limit,
                                           FileVersion& version);

/// Zero if there is no such file.
double modified_at(const std::filesystem::path& path);

/// What is in a folder; nothing if it cannot be read.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);
/// The same, but throws TransientError if some entries may be missing.
std::vector<std::filesystem::path> all_entries_of(const std::filesystem::path& folder);

/// As `all_entries_of`, but only the names.
std::vector<std::string> listing_of(const std::filesystem::path& folder);

std::vector<int> open_descriptors();

/// Adds all of `content` or, on a full disk, none of it. Throws std::system_error.
void append_to_file(const std::filesystem::path& path, std::string_view content);

/// A descriptor of our own for standard error, or none if the application has closed that: the
/// number 2 may since have gone to one of MPI's sockets.
File standard_error();

/// With its parents, for the user alone. Throws std::system_error.
void make_private_folders(const std::filesystem::path& folder);

/// NFS remembers that a file is missing until its folder is opened again. False if there is no such
/// folder.
bool refresh_folder(const std::filesystem::path& folder);

}  // namespace rankbar::detail
