#include "measure/usage.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <ctime>
#include <system_error>

#include "os/file.hpp"

namespace rankbar::detail {
namespace {

std::string read_proc_file(const char* path) try {
  return File::open(path, O_RDONLY).read_some(1024);  // Linux gives all of it at once
} catch (const std::system_error&) {
  return "";
}

std::optional<double> number_after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  if (at == std::string_view::npos) return std::nullopt;
  text.remove_prefix(at + marker.size());
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
    return std::nullopt;
  }
  return static_cast<double>(number);
}

}  // namespace

Usage process_usage() {
  Usage usage;
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  usage.cpu_seconds = static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
  if (const auto pages = number_after(read_proc_file("/proc/self/statm"), " ")) {
    usage.resident_bytes = *pages * static_cast<double>(sysconf(_SC_PAGESIZE));
  }
  // read_bytes and write_bytes count block devices, and so miss a network file system's reads.
  const std::string io = read_proc_file("/proc/self/io");
  usage.bytes_read = number_after(io, "rchar: ");
  usage.bytes_written = number_after(io, "wchar: ");
  return usage;
}

bool process_uses_cuda() {
  // The driver holds this device open from cuInit on; NVML alone does not.
  return std::ranges::any_of(entries_of("/proc/self/fd"), [](const std::filesystem::path& link) {
    std::error_code gone;
    return std::filesystem::read_symlink(link, gone).filename() == "nvidia-uvm";
  });
}

}  // namespace rankbar::detail
