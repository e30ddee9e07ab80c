#include "os/mappings.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cinttypes>
#include <sstream>

#include "os/file.hpp"
#include "os/format.hpp"

namespace rankbar::detail {

std::vector<Mapping> mappings_of(pid_t process) {
  std::istringstream lines(
      File::open(format_text("/proc/{}/maps", process), O_RDONLY).read(64 << 20));
  std::vector<Mapping> mappings;
  for (std::string line; std::getline(lines, line);) {
    Mapping& mapping = mappings.emplace_back();
    int file_at = static_cast<int>(line.size());
    std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %*s %*s %*s %n", &mapping.start,
                &mapping.end, &file_at);
    mapping.file = line.substr(static_cast<std::size_t>(file_at));
  }
  return mappings;
}

const Mapping* mapping_at(std::span<const Mapping> mappings, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

}  // namespace rankbar::detail
