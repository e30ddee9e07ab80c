#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace rankbar::detail {

/// A reader sees the old content or the new, never a part. A device or a pipe is written to, not
/// replaced. Throws std::system_error.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// As `replace_file`, for rankbar's own folders: the file gets mode 0600, and replaces even a link
/// or a device. On failure it makes the old file read-only, which needs no disk space and shows
/// readers that the writer is alive.
void replace_private_file(const std::filesystem::path& path, std::string_view content);

/// Replaces a file by what `updated` makes of its present content. Returns false, and leaves the
/// file alone, if another process is updating it or has cancelled this update. Throws
/// std::system_error, and whatever `updated` throws.
bool try_update_file(const std::filesystem::path& path,
                     const std::function<std::string()>& updated);

/// Removes the lock of an update that began before that time, whose process must have been killed.
void remove_abandoned_update(const std::filesystem::path& path, double began_before);

/// As `replace_file`, and no `try_update_file` that has read the old content can replace the new.
/// It waits for no other process, and needs no file locks, which some shared file systems lack.
void replace_file_cancelling_updates(const std::filesystem::path& path, std::string_view content);

}  // namespace rankbar::detail
