#include <dlfcn.h>

#include "api/access.hpp"
#include "bindings.hpp"

namespace rankbar::python {

void bind_cuda(nb::module_& module) {
  module.def("load_cuda", [](const nb::bytes& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    void* symbol = library != nullptr ? dlsym(library, "rankbar_python_cuda_add") : nullptr;
    if (symbol == nullptr) throw nb::import_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
    cuda_add = reinterpret_cast<decltype(&rankbar_python_cuda_add)>(symbol);
    return nb::cpp_function([](const NativeBar& bar, std::int64_t n, const nb::int_& stream) {
      auto* const handle = static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream.ptr()));
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      // A launch waits while the stream's queue is full.
      const nb::gil_scoped_release unlocked;
      cuda_add.load()(detail::add_on_device, detail::Access::pass(bar.bar).get(), {n}, handle);
    });
  });
}

}  // namespace rankbar::python
