#include <dlfcn.h>

#include "bindings.hpp"
#include "cuda/entry.hpp"

namespace rankbar::python {

void bind_cuda(nb::module_& module) {
  module.def("load_cuda", [](const nb::bytes& path) {
    void* library = dlopen(path.c_str(), RTLD_NOW);
    void* symbol = library != nullptr ? dlsym(library, "rankbar_python_cuda_add") : nullptr;
    if (symbol == nullptr) throw nb::import_error(dlerror());  // NOLINT(concurrency-mt-unsafe)
    return nb::cpp_function([add = reinterpret_cast<decltype(&rankbar_python_cuda_add)>(symbol)](
                                const NativeBar& bar, std::int64_t n, const nb::int_& stream) {
      auto* const handle = static_cast<CUstream_st*>(PyLong_AsVoidPtr(stream.ptr()));
      if (PyErr_Occurred() != nullptr) throw nb::python_error();
      // A launch waits while the stream's queue is full.
      const nb::gil_scoped_release unlocked;
      add(detail::add_on_device, bar.bar, n, handle);
    });
  });
}

}  // namespace rankbar::python
