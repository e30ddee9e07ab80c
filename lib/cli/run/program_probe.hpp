#pragma once

// What /proc says about the program, and about the processes that it has started.

#include <sys/types.h>

#include <map>

namespace rankbar::cli {

/// Tells whether the program computes, or moves data.
class ActivityProbe {
 public:
  /// Whether it has since the last call. It costs several system calls for each process.
  bool has_worked(pid_t program, double now);

 private:
  struct Used {
    double ticks = 0;
    double bytes = 0;
  };

  std::map<pid_t, Used> used_;
  double checked_at_ = 0;
};

/// Whether one of the processes is in a container that keeps the preloaded library out, or keeps it
/// from reaching the parent.
bool is_out_of_reach(pid_t program);

}  // namespace rankbar::cli
