#pragma once

#include <string>

#include "inspect/shared_page.hpp"

namespace rankbar::cli {

/// What the program has printed through C's `stdout`, and still holds back in its buffer. It is
/// read from the program's memory, which the program does not notice. `output` is "DEVICE:INODE" of
/// the file that the bytes must be meant for, or empty for any. Empty if there are none, or if the
/// system forbids reading them.
std::string unflushed_output(const detail::SharedPage& page, const std::string& output);

}  // namespace rankbar::cli
