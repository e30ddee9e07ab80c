#pragma once

#include <cstddef>
#include <functional>

namespace rankbar::cli {

/// Copies standard input to standard output, byte for byte, until the input ends. After each piece
/// has been written, `copied` hears its bytes and, if they are asked for, its line ends. Throws
/// std::system_error.
void copy_through(bool count_lines,
                  const std::function<void(std::size_t bytes, std::size_t lines)>& copied);

}  // namespace rankbar::cli
