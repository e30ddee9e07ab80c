#pragma once

// Converts C++ exceptions to the C API's error codes.

#include <exception>
#include <string>

#include "os/thread_state.hpp"
#include "rankbar/error.hpp"
#include "rankbar/rankbar.h"

namespace rankbar::detail::c {

/// Stores "call: reason" for rankbar_last_error, and returns `code`.
int refuse(int code, const char* call, const char* reason) noexcept;

template <class Body>
int caught(const char* call, Body body) noexcept {
  try {
    body();
    return RANKBAR_OK;
  } catch (const Error& error) {
    return refuse(RANKBAR_ERROR_USAGE, call, error.what());
  } catch (const std::exception& error) {
    return refuse(RANKBAR_ERROR_SYSTEM, call, error.what());
  }
}

/// As `caught`, for a body that may use floating point.
template <class Body>
int guarded(const char* call, Body body) noexcept {
  const ThreadStateGuard guard;
  return caught(call, body);
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(std::string(name) + " is NULL");
  return pointer;
}

}  // namespace rankbar::detail::c
