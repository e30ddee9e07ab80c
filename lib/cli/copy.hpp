#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace rankbar::cli {

/// Bytes left to read, if standard input is a regular file. Files in /proc report a size of 0.
std::optional<std::int64_t> size_of_input();

/// Copies standard input to standard output, byte for byte, until the input ends. After each write
/// it calls `copied` with the number of bytes and, if `line_end` is given, of lines. An
/// unterminated last line counts too. Throws std::system_error.
void copy_through(std::optional<char> line_end,
                  const std::function<void(std::size_t bytes, std::size_t lines)>& copied);

}  // namespace rankbar::cli
