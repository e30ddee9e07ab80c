#pragma once

// Calls into the MPI that the program has handed over.

#include <array>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "rankbar/detail/mpi_library.h"

namespace rankbar::detail {

/// MPICH writes an int through a pointer to a handle, which must land in the word's lower half.
static_assert(std::endian::native == std::endian::little);

using MpiLibrary = rankbar_mpi_library;
using MpiHandle = rankbar_mpi_handle;

inline constexpr int mpi_success = 0;

/// Larger than any MPI's MPI_Status. Their values of MPI_STATUS_IGNORE differ.
using MpiStatus = std::array<std::uint64_t, 16>;

/// The arguments must have the types that the standard gives, with MpiHandle for any handle.
template <class... Arguments>
int mpi_call(rankbar_mpi_function function, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

/// For a call whose last argument is the int that it gives.
template <class... Arguments>
int mpi_ask(rankbar_mpi_function function, Arguments... arguments) {
  int answer = 0;
  mpi_call(function, arguments..., &answer);
  return answer;
}

/// Throws std::runtime_error with MPI's own words.
inline void check(const MpiLibrary& mpi, int code, const char* call) {
  if (code == mpi_success) return;
  std::array<char, 4096> text{};  // longer than any MPI's MPI_MAX_ERROR_STRING
  mpi_ask(mpi.Error_string, code, text.data());
  throw std::runtime_error(std::string(call) + " failed: " + text.data());
}

/// Owns an MPI handle, which must go before MPI_Finalize ends.
class OwnedHandle {
 public:
  /// `make` gives the handle in the argument that follows the others.
  template <class... Arguments>
  OwnedHandle(const MpiLibrary& mpi, const char* call, rankbar_mpi_function make,
              rankbar_mpi_function free, Arguments... arguments)
      : free_(free) {
    check(mpi, mpi_call(make, arguments..., &handle_), call);
  }
  OwnedHandle(const OwnedHandle&) = delete;
  OwnedHandle& operator=(const OwnedHandle&) = delete;
  ~OwnedHandle() { mpi_call(free_, &handle_); }

  MpiHandle get() const { return handle_; }
  MpiHandle* address() { return &handle_; }

 private:
  rankbar_mpi_function free_;
  MpiHandle handle_ = 0;
};

}  // namespace rankbar::detail
