#pragma once

#include <string>
#include <vector>

#include "rankbar/status.hpp"

namespace rankbar::detail {

/// A printable line for each group: "  63 ranks  0-16,18-63  MPI_Allreduce < solve (cg.cpp:41)".
std::vector<std::string> stack_lines(const std::vector<StackGroup>& groups);

}  // namespace rankbar::detail
