#pragma once

#include <string>

#include "rankbar/options.hpp"

namespace rankbar::cli {

struct PipeOptions {
  std::string name = "pipe";
  bool bytes = false;
  bool null = false;  // records end in NUL
  BarOptions bar{.unit = ""};
};

/// `rankbar pipe`. Returns the exit code.
int pipe(PipeOptions options);

}  // namespace rankbar::cli
