#pragma once

#include <stdexcept>

#include "rankbar/api.hpp"

namespace rankbar {

/// Misuse in code, such as joining before MPI_Init. Only the calls that make a Job throw it.
class RANKBAR_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace rankbar
