#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace rankbar::detail {

/// A range of a process's addresses.
struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::string file;  // as in /proc/PID/maps; may be empty
};

/// Throws std::system_error.
std::vector<Mapping> mappings_of(pid_t process);

/// Null if the address is in none. It neither allocates nor throws.
const Mapping* mapping_at(std::span<const Mapping> mappings, std::uint64_t address);

}  // namespace rankbar::detail
