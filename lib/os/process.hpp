#pragma once

#include <functional>
#include <optional>
#include <string>

namespace rankbar::detail {

/// An environment variable; an empty one counts as unset. Call it only on the application's
/// thread, since the application may change its environment at any time.
std::optional<std::string> variable(const char* name);

/// `variable`, or a test's stand-in for the environment.
using Variables = std::function<std::optional<std::string>(const char* name)>;

std::string host_name();

/// Seconds east of UTC, now. Also only on the application's thread: it takes a lock in libc that a
/// forked child would inherit.
long utc_offset();

/// Detects whether the caller is in a child that was forked after this object was constructed.
class ForkDetector {
 public:
  ForkDetector();
  /// Costs an atomic load, not a system call.
  bool in_forked_child() const noexcept;

 private:
  int forks_;
};

}  // namespace rankbar::detail
