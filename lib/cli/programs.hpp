#pragma once

namespace rankbar::cli {

/// `rankbar programs`. Returns the exit code.
int list_programs();

}  // namespace rankbar::cli
