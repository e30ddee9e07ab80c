#pragma once

#include <pthread.h>

#include <cerrno>
#include <cfenv>

// cmake/flags.cmake undoes a fast floating-point mode. This is for a flag that gets past it.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "rankbar checks for NaN, so it cannot be compiled with -ffast-math or -ffinite-math-only"
#endif

namespace rankbar::detail {

/// Wraps rankbar's work on one of the program's threads. For its scope, floating-point traps are
/// off, rounding is to nearest, and the thread cannot be cancelled. Afterwards those, the
/// floating-point flags and errno are as the program left them.
class ThreadStateGuard {
 public:
  ThreadStateGuard() noexcept {
    std::fegetenv(&floating_point_);
    std::fesetenv(FE_DFL_ENV);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  }
  ThreadStateGuard(const ThreadStateGuard&) = delete;
  ThreadStateGuard& operator=(const ThreadStateGuard&) = delete;
  ~ThreadStateGuard() {
    pthread_setcancelstate(cancel_state_, nullptr);
    std::fesetenv(&floating_point_);
    errno = errno_;
  }

 private:
  const int errno_ = errno;
  std::fenv_t floating_point_{};
  int cancel_state_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace rankbar::detail
