#pragma once

#include <sys/types.h>

#include <filesystem>
#include <list>
#include <set>
#include <string>

#include "cli/run/shared_page.hpp"
#include "logs/log_file.hpp"
#include "os/clock.hpp"

namespace rankbar::cli {

/// Finds the logs that a program, or a program in its script, writes to files of its own.
class OwnLogs {
 public:
  /// The files that this process has open are the program's outputs, and are left out.
  OwnLogs(std::shared_ptr<Programs> programs, ReadingOptions options, const SharedPage& page);

  /// Does nothing unless it is due, or `is_last`. Returns the log to show, if it has read one.
  const LogFile* read(pid_t program, double now, bool is_last);

 private:
  struct Found {
    Found(const std::filesystem::path& path, const OwnLogs& all, Invocation how)
        : log(path, all.programs_, all.options_, false), invocation(std::move(how)) {}

    LogFile log;
    Invocation invocation;
    bool is_read = false;
    /// At the first look, if what the file then held may be an earlier job's.
    std::optional<Progress> old = std::nullopt;
  };

  void search(pid_t program);
  /// Returns whether it is worth reading again.
  bool read(Found& found) const;

  const std::shared_ptr<Programs> programs_;
  const ReadingOptions options_;
  const SharedPage& page_;
  const double started_at_ = detail::unix_time();
  std::list<Found> found_;
  std::set<std::filesystem::path> seen_;
  const Found* shown_ = nullptr;
  double next_search_ = 0.2;
  double next_read_ = 0;
};

}  // namespace rankbar::cli
