#pragma once

#include <string>

namespace rankbar::cli {

/// What a program's build has asked for.
struct BuildFlagOptions {
  bool fortran_source = false;
  bool cflags = false;
  bool libs = false;
  bool sampling = false;
  bool cmake_dir = false;

  bool any() const { return fortran_source || cflags || libs || cmake_dir; }
};

/// `rankbar --cflags` and its like, on one line. Throws std::runtime_error if the files are
/// missing.
std::string build_flags(const BuildFlagOptions& options);

}  // namespace rankbar::cli
