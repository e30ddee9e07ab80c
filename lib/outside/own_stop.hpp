#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "logs/find_input.hpp"

namespace rankbar::cli {

/// The file by which a program is asked to save and end. When this is destroyed, the file is as it
/// was before, so that it does not stop the next run.
class StopFile {
 public:
  /// Throws std::runtime_error, and has then changed nothing.
  StopFile(const ProgressReader& run, const Invocation& invocation);
  StopFile(const StopFile&) = delete;
  StopFile& operator=(const StopFile&) = delete;
  ~StopFile();

  const std::filesystem::path& path() const { return path_; }
  /// Many programs remove the file once they have seen it.
  bool is_gone() const { return detail::modified_at(path_) == 0; }

 private:
  void edit(const StopRules& rules);

  std::filesystem::path path_;
  std::optional<std::string> original_;  // of a file that was there
  std::string written_;
};

/// Sends the signal to each rank of the program among `processes`, and to no launcher or script,
/// since those would end it at once. Returns whether there was one.
bool signal_ranks(const std::vector<pid_t>& processes, int signal);

}  // namespace rankbar::cli
