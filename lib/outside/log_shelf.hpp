#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "logs/log_file.hpp"

namespace rankbar::cli {

/// A log as of its latest look, with a process on this host that writes to it.
struct OpenLog {
  const LogFile* log = nullptr;
  pid_t writer = 0;

  /// Whether its program is known to run, or known to have ended.
  std::optional<bool> is_alive() const;
};

/// Keeps the logs that have been read, in memory and in rankbar's own directory, so that a later
/// look reads only what is new.
class LogShelf {
 public:
  /// `root` is the shared directory, or empty to keep nothing on disk.
  LogShelf(std::shared_ptr<Programs> programs, ReadingOptions options,
           const std::filesystem::path& root);

  /// Forgets which processes write to which files.
  void start_round() { writers_.reset(); }

  /// `otherwise` counts where no process shows how the program was started. Throws
  /// std::runtime_error, which names the file.
  OpenLog read(const std::filesystem::path& path, const Invocation& otherwise, bool may_guess);

  /// Among this user's processes on this host.
  std::vector<pid_t> writers_of(const std::filesystem::path& path);
  /// The one of those that does the work, or zero.
  pid_t writer_of(const std::filesystem::path& path);

  const ReadingOptions& options() const { return options_; }

 private:
  Invocation invocation_for(pid_t writer, Invocation otherwise);
  std::filesystem::path place_of(const std::filesystem::path& path) const;
  void save(const LogFile& log, const std::filesystem::path& path) const;

  const std::shared_ptr<Programs> programs_;
  const ReadingOptions options_;
  std::filesystem::path folder_;
  std::map<std::pair<std::filesystem::path, bool>, std::unique_ptr<LogFile>> kept_;
  std::optional<std::multimap<std::filesystem::path, pid_t>> writers_;
  std::map<std::string, detail::Strings> commands_of_scripts_;
};

}  // namespace rankbar::cli
