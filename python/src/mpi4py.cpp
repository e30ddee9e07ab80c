#include <nanobind/stl/string.h>

#include "bindings.hpp"
#include "rankbar/mpi.hpp"

namespace rankbar::python {
namespace {

/// `mpi` is the module mpi4py.MPI.
void adopt_library(const nb::module_& mpi) {
  const auto handle = [&](const char* name) {
    return nb::cast<std::uintptr_t>(mpi.attr("_handleof")(mpi.attr(name)));
  };
  const auto number = [&](const char* name) { return nb::cast<int>(mpi.attr(name)); };
  MPI_COMM_NULL = handle("COMM_NULL");
  MPI_COMM_SELF = handle("COMM_SELF");
  MPI_BYTE = handle("BYTE");
  MPI_INT64_T = handle("INT64_T");
  MPI_MAX = handle("MAX");
  MPI_REQUEST_NULL = handle("REQUEST_NULL");
  MPI_MESSAGE_NULL = handle("MESSAGE_NULL");
  MPI_ERRORS_RETURN = handle("ERRORS_RETURN");
  MPI_ANY_SOURCE = number("ANY_SOURCE");
  MPI_KEYVAL_INVALID = number("KEYVAL_INVALID");
  MPI_THREAD_SINGLE = number("THREAD_SINGLE");
  MPI_THREAD_SERIALIZED = number("THREAD_SERIALIZED");
  MPI_THREAD_MULTIPLE = number("THREAD_MULTIPLE");
  // Symbols are looked up in the module and in what it links.
  mpi_library =
      dlopen(nb::cast<std::string>(mpi.attr("__file__")).c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

}  // namespace

void bind_mpi4py(nb::module_& module) {
  module.def("join_mpi", [](const nb::module_& mpi, nb::handle comm, const Settings& settings) {
    if (mpi_library == nullptr) adopt_library(mpi);
    const auto handle = nb::cast<MPI_Comm>(mpi.attr("_handleof")(comm));
    const nb::gil_scoped_release unlocked;
    return rankbar::mpi::join(handle, settings);
  });
}

}  // namespace rankbar::python
