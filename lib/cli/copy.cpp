#include "cli/copy.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <system_error>
#include <vector>

#include "os/file.hpp"

namespace rankbar::cli {
namespace {

constexpr std::size_t piece_bytes = std::size_t{128} << 10;
/// Four times the usual size: fewer switches between the processes of a pipeline.
constexpr int pipe_bytes = 256 << 10;

std::size_t line_ends_in(std::string_view bytes, char end) {
  // Blocks of a fixed size, with a sum as narrow as the bytes, are what compilers vectorise best.
  constexpr std::size_t block = 192;
  std::size_t lines = 0;
  for (; bytes.size() >= block; bytes.remove_prefix(block)) {
    const char* data = bytes.data();
    std::uint8_t found = 0;
    for (std::size_t i = 0; i < block; ++i)
      found = static_cast<std::uint8_t>(found + (data[i] == end ? 1 : 0));
    lines += found;
  }
  for (const char byte : bytes) lines += byte == end ? 1 : 0;
  return lines;
}

std::size_t read_piece(std::vector<char>& piece) {
  for (;;) {
    const ssize_t got = read(STDIN_FILENO, piece.data(), piece.size());
    if (got >= 0) return static_cast<std::size_t>(got);
    if (errno == EAGAIN) {
      pollfd input{STDIN_FILENO, POLLIN, 0};
      poll(&input, 1, -1);
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot read standard input");
    }
  }
}

/// Moves bytes inside the kernel, for when lines are not counted. Stops at the end of the input, on
/// an error, or if neither end is a pipe; the caller's read/write loop then handles all three.
void splice_through(const std::function<void(std::size_t, std::size_t)>& copied) {
  // A spliced page still belongs to the file, which may be rewritten after we exit. So the last
  // pipe buffer's worth is copied instead, which forces all spliced pages out of the pipe.
  const auto size = size_of_input();
  std::int64_t left = size ? *size - std::max(0, fcntl(STDOUT_FILENO, F_GETPIPE_SZ)) : INT64_MAX;
  while (left > 0) {
    const auto most = static_cast<std::size_t>(std::min<std::int64_t>(left, pipe_bytes));
    const ssize_t moved = splice(STDIN_FILENO, nullptr, STDOUT_FILENO, nullptr, most, 0);
    if (moved <= 0) return;
    left -= moved;
    copied(static_cast<std::size_t>(moved), 0);
  }
}

}  // namespace

std::optional<std::int64_t> size_of_input() {
  struct stat info {};
  if (fstat(STDIN_FILENO, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
    return std::nullopt;
  return std::max<std::int64_t>(0, info.st_size - lseek(STDIN_FILENO, 0, SEEK_CUR));
}

void copy_through(std::optional<char> line_end,
                  const std::function<void(std::size_t, std::size_t)>& copied) {
  for (const int end : {STDIN_FILENO, STDOUT_FILENO}) {
    if (fcntl(end, F_GETPIPE_SZ) < pipe_bytes) fcntl(end, F_SETPIPE_SZ, pipe_bytes);
  }
  if (!line_end) splice_through(copied);
  bool inside_a_line = false;
  std::vector<char> piece(piece_bytes);
  while (const std::size_t size = read_piece(piece)) {
    const std::string_view bytes(piece.data(), size);
    try {
      detail::write_all(STDOUT_FILENO, bytes);
    } catch (const std::system_error& error) {
      throw std::system_error(error.code(), "cannot write standard output");
    }
    copied(size, line_end ? line_ends_in(bytes, *line_end) : 0);
    inside_a_line = line_end && bytes.back() != *line_end;
  }
  if (inside_a_line) copied(0, 1);
}

}  // namespace rankbar::cli
