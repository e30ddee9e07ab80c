#include "bindings.hpp"

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind sets the signature
NB_MODULE(_core, module) {
  using namespace rankbar::python;
  nb::set_leak_warnings(false);  // a daemon thread may keep a bar past the interpreter's end
  module.attr("version") = RANKBAR_VERSION;
  const nb::exception<rankbar::Error> error(module, "Error", PyExc_RuntimeError);
  bind_worker_cells(module);
  bind_counting(module);
  bind_tqdm_count(module);
  bind_tracking(module);
  bind_jobs(module);
  bind_inspection(module);
  bind_printed(module);
  bind_text_frame(module);
  bind_mpi4py(module);
  bind_cuda(module);
  bind_xla(module);
}
