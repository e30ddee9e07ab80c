#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <vector>

#include "logs/line_splitter.hpp"
#include "os/file.hpp"

namespace rankbar::cli {

/// Of a glob, in which braces give alternatives.
std::vector<std::filesystem::path> paths_matching(const std::string& pattern);

/// Gives the lines that are added to some files from its construction on. A file may appear later,
/// be truncated, or be replaced.
class FollowedFiles {
 public:
  using OnBytes = std::function<void(std::string_view)>;

  /// `path` names one file, or with `is_glob` any number.
  FollowedFiles(std::string path, bool is_glob, std::function<void(std::string_view)> on_line);

  /// Reads a bounded amount. Returns whether there may be more.
  /// `on_bytes` gets what is new, before it is cut into lines.
  bool read(const OnBytes& on_bytes = nullptr);
  /// For a program that has ended well, after `read` has found no more.
  void finish();
  bool has_found_a_file() const { return !files_.empty(); }
  /// Of the first file, or null.
  const LineSplitter* lines() const {
    return files_.empty() ? nullptr : &files_.begin()->second.lines;
  }

 private:
  struct Followed {
    LineSplitter lines;
    detail::File file = {};
    ino_t inode = 0;
    off_t offset = 0;
    // The file's first bytes, and those before `offset`. They show where it has been rewritten.
    std::string head = {};
    std::string tail = {};
  };

  static off_t start_of_new_bytes(const Followed& followed);
  void open_new_files(bool from_the_end);
  static void move_to(Followed& followed, off_t offset);
  bool read_more(Followed& followed, const OnBytes& on_bytes);

  const std::string path_;
  const bool is_glob_;
  const std::function<void(std::string_view)> on_line_;
  std::map<std::string, Followed> files_;
  std::vector<char> buffer_;
};

}  // namespace rankbar::cli
