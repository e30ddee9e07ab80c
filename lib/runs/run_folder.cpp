#include "runs/run_folder.hpp"

#include "os/file.hpp"
#include "os/format.hpp"
#include "runs/folders.hpp"

namespace rankbar::detail {

std::filesystem::path RunFolder::path() try {
  const std::lock_guard lock(mutex_);
  if (!path_.empty() && std::filesystem::exists(path_) && is_own_folder(job_)) return path_;
  make_private_folders(job_);
  if (!is_own_folder(job_)) throw std::system_error(EACCES, std::generic_category());
  if (path_.empty()) path_ = choose_();
  make_private_folders(path_);
  return path_;
} catch (const std::system_error& error) {
  throw std::runtime_error(format_text(
      R"(cannot use "{}": {}; set RANKBAR_DIR to a folder of your own that all hosts share)",
      job_.native(), error.code().message()));
}

std::filesystem::path RunFolder::known_path() {
  const std::lock_guard lock(mutex_);
  return path_;
}

void RunFolder::move_to(const std::filesystem::path& path) {
  const std::lock_guard lock(mutex_);
  path_ = path;
}

}  // namespace rankbar::detail
