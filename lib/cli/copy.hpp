#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace rankbar::cli {

/// What is left to read of a regular file. Those in /proc claim to be empty.
std::optional<std::int64_t> size_of_input();

/// Copies standard input to standard output, byte for byte, until the input ends. After each piece
/// has been written, `copied` hears its bytes and, given the byte that ends a line, its lines. A
/// last line with no end counts too. Throws std::system_error.
void copy_through(std::optional<char> line_end,
                  const std::function<void(std::size_t bytes, std::size_t lines)>& copied);

}  // namespace rankbar::cli
