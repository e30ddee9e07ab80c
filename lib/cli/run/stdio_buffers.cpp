#include "cli/run/stdio_buffers.hpp"

#include <sys/uio.h>

#include <array>
#include <bit>
#include <cstdio>

#include "cli/run/outputs.hpp"
#include "os/format.hpp"

namespace rankbar::cli {
namespace {

bool read_memory(pid_t process, std::uintptr_t address, void* into, std::size_t size) {
  const iovec own{into, size};
  const iovec theirs{std::bit_cast<void*>(address), size};
  return process_vm_readv(process, &own, 1, &theirs, 1, 0) == static_cast<ssize_t>(size);
}

std::string bytes_in(const RankbarBuffer& buffer) {
  constexpr std::size_t largest_buffer = 16 << 20;  // Lustre and GPFS give files large blocks
  std::array<std::uintptr_t, 2> ends{};
  std::array<std::uintptr_t, 2> later{};
  if (!read_memory(buffer.process, buffer.address, ends.data(), sizeof ends) ||
      ends[1] - ends[0] > largest_buffer)
    return "";
  std::string bytes(ends[1] - ends[0], '\0');
  // If the buffer has been flushed meanwhile, the bytes are a mixture.
  const bool is_whole = read_memory(buffer.process, ends[0], bytes.data(), bytes.size()) &&
                        read_memory(buffer.process, buffer.address, later.data(), sizeof later) &&
                        later[0] == ends[0] && later[1] >= ends[1];
  return is_whole ? bytes : "";
}

}  // namespace

std::string unflushed_output(const SharedPage& page, const std::string& output) {
  for (const RankbarBuffer& buffer : page.buffers()) {
    std::string bytes = bytes_in(buffer);
    if (!bytes.empty() && (output.empty() || output == identity_of_file(detail::format_text(
                                                           "/proc/{}/fd/1", buffer.process))))
      return bytes;
  }
  return "";
}

std::string unflushed_in_file(const SharedPage& page, const std::filesystem::path& path) {
  constexpr int most_streams = 64;
  for (const auto& [process, ignored, streams] : page.buffers()) {
    std::uintptr_t address = 0;
    read_memory(process, streams, &address, sizeof address);
    FILE stream{};  // NOLINT(misc-non-copyable-objects): only its fields are read
    for (int i = 0;
         i < most_streams && address != 0 && read_memory(process, address, &stream, sizeof stream);
         ++i) {
      std::error_code gone;
      if (std::filesystem::read_symlink(
              detail::format_text("/proc/{}/fd/{}", process, stream._fileno), gone) == path)
        return bytes_in({process, address + offsetof(FILE, _IO_write_base), 0});
      address = std::bit_cast<std::uintptr_t>(stream._chain);
    }
  }
  return "";
}

void OutputTail::add(std::string_view bytes) {
  if (bytes.empty()) return;
  since_look_ += bytes.size();
  since_change_ += bytes.size();
  has_grown_alone_ = false;
  if (bytes.size() >= least_kept) {
    tail_ = bytes.substr(bytes.size() - least_kept);
    return;
  }
  tail_ += bytes;
  if (tail_.size() > 2 * least_kept) tail_.erase(0, tail_.size() - least_kept);
}

void OutputTail::note_look(const std::string& buffer) {
  if (buffer != buffer_) {
    has_grown_alone_ = since_look_ == 0 && !buffer_.empty() && buffer.starts_with(buffer_);
    since_change_ = since_look_;
    buffer_ = buffer;
  }
  since_look_ = 0;
}

/// Where a program repeats its lines, only the growth of the buffer shows that they are new.
bool OutputTail::may_hold_buffer() const {
  if (has_grown_alone_) return false;
  std::string_view start = std::string_view(buffer_).substr(0, 64);
  if (since_change_ > tail_.size() || tail_.find(start) != std::string::npos) return true;
  while (!tail_.ends_with(start)) start.remove_suffix(1);
  return !start.empty();
}

}  // namespace rankbar::cli
