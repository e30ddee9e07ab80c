#pragma once

#include <cfenv>

namespace rankbar::detail {

/// Turns floating-point traps off for a scope, and then puts back the traps and the flags. Fortran
/// programs often run with traps on, and a gauge or an estimate may be infinite or NaN.
class Untrapped {
 public:
  Untrapped() noexcept { std::feholdexcept(&before_); }
  Untrapped(const Untrapped&) = delete;
  Untrapped& operator=(const Untrapped&) = delete;
  ~Untrapped() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace rankbar::detail
