#include "cli/build_flags.hpp"

#include "cli/run/run.hpp"

namespace rankbar::cli {

// CMake defines the folders, from the prefix, and what a static library needs besides itself.
std::string build_flags(const BuildFlagOptions& options) {
  const std::filesystem::path include = (install_prefix() / RANKBAR_INCLUDEDIR).lexically_normal();
  const std::string lib = (install_prefix() / RANKBAR_LIBDIR).lexically_normal();
  if (!exists(include / "rankbar/rankbar.h")) {
    throw std::runtime_error(
        "the headers are not in " + include.native() +
        "; use the rankbar of an installation, not a copy or a build folder's");
  }
  std::string line;
  if (options.fortran_source) line += " " + (include / "rankbar/rankbar.f90").native();
  if (options.cflags) line += " -I" + include.native();
  if (options.libs) line += " -L" + lib + " -Wl,-rpath," + lib + " " RANKBAR_LIBS;
  // A Fortran program names no function of this library.
  if (options.sampling) line += " -Wl,--push-state,--no-as-needed,-lrankbar_sampling,--pop-state";
  if (options.cmake_dir) line += " " + lib + "/cmake/rankbar";
  return line.substr(1);
}

}  // namespace rankbar::cli
