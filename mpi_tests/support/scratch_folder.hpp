#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace rankbar::detail {

/// A new folder, which is removed with all that is in it.
struct ScratchFolder {
  ScratchFolder()
      : path(mkdtemp((std::filesystem::temp_directory_path() / "rbXXXXXX").string().data())) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path write(const std::string& name, const std::string& text,
                              std::ios::openmode mode = {}) const {
    std::ofstream(path / name, mode) << text;
    return path / name;
  }
  const std::filesystem::path path;
};

}  // namespace rankbar::detail
