#include "api/bindings/c_errors.hpp"

#include <array>
#include <cstdio>

namespace {

// Not a std::string, since the error to report may be a failed allocation.
thread_local std::array<char, 512> last_error{};

}  // namespace

int rankbar::detail::c::refuse(int code, const char* call, const char* reason) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s: %s", call, reason);
  return code;
}

const char* rankbar_last_error() { return last_error.data(); }
