#include <dlfcn.h>
#include <nanobind/stl/string.h>

#include "bindings.hpp"
#include "mpi/loaded_mpi.hpp"
#include "rankbar/detail/mpi_join.hpp"

namespace rankbar::python {
namespace {

// `module` is mpi4py.MPI.

detail::MpiHandle handle_of(const nb::module_& module, nb::handle object) {
  return nb::cast<detail::MpiHandle>(module.attr("_handleof")(object));
}

detail::MpiLibrary library_of(const nb::module_& module) {
  const auto handle = [&](const char* name) { return handle_of(module, module.attr(name)); };
  const auto number = [&](const char* name) { return nb::cast<int>(module.attr(name)); };
  detail::MpiLibrary mpi{};
  mpi.comm_null = handle("COMM_NULL");
  mpi.comm_self = handle("COMM_SELF");
  mpi.byte = handle("BYTE");
  mpi.int64 = handle("INT64_T");
  mpi.max = handle("MAX");
  mpi.errors_return = handle("ERRORS_RETURN");
  mpi.request_null = handle("REQUEST_NULL");
  mpi.any_source = number("ANY_SOURCE");
  mpi.thread_serialized = number("THREAD_SERIALIZED");
  mpi.thread_multiple = number("THREAD_MULTIPLE");
  // Symbols are looked up in the module and in what it links.
  const auto file = nb::cast<std::string>(module.attr("__file__"));
  detail::find_mpi_functions(mpi, dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD));
  return mpi;
}

}  // namespace

void bind_mpi4py(nb::module_& module) {
  module.def("join_mpi", [](const nb::module_& mpi, nb::handle comm, const Settings& settings) {
    const detail::MpiLibrary library = library_of(mpi);
    const detail::MpiHandle handle = handle_of(mpi, comm);
    const nb::gil_scoped_release unlocked;
    return detail::join_mpi(library, handle, settings);
  });
}

}  // namespace rankbar::python
