#pragma once

#include <mpi.h>

#include <array>
#include <stdexcept>
#include <string>

namespace rankbar::detail {

/// Throws std::runtime_error with MPI's own words.
inline void check(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error(std::string(call) + " failed: " + text.data());
}

/// Owns an MPI handle, which must go before MPI_Finalize ends.
template <class Handle, int (*Free)(Handle*)>
class Owned {
 public:
  /// `make` is an MPI call that gives the handle.
  template <class Make>
  Owned(const char* call, Make make) {
    check(make(&handle_), call);
  }
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() { Free(&handle_); }

  Handle get() const { return handle_; }

 private:
  Handle handle_{};
};

}  // namespace rankbar::detail
