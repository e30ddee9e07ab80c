#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string>

#include "cuda/entry.hpp"
#include "rankbar/rankbar.hpp"
#include "worker_cell.hpp"

namespace rankbar::python {

namespace nb = nanobind;

/// Lets the inspection thread learn how many of torch's collectives were issued by the end of a
/// step. The GIL guards it.
struct StepEnd {
  void run() noexcept;

  bool is_wanted = false;
  std::optional<std::int64_t> issued;  // on all groups
};
inline StepEnd step_end;

/// The base class of Python's Bar. The GIL guards it.
struct NativeBar {
  void add(std::int64_t n) {
    link.is_in_worker() ? link.add(n, 0) : bar.add(n);
    added += static_cast<std::uint64_t>(n);
    if (step_end.is_wanted) step_end.run();
  }

  Bar bar;
  WorkerLink link;
  std::uint64_t added = 0;  // the sum of Python's add() calls, even on an inert bar
};

/// Accepts any str: one from a file name may hold surrogates, which UTF-8 cannot encode.
inline std::string text_of(const nb::str& text) {
  PyObject* encoded = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace");
  if (encoded == nullptr) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(encoded);
  return {bytes.c_str(), bytes.size()};
}

/// Set when the package's CUDA library is loaded, and read by any thread.
inline std::atomic<decltype(&rankbar_python_cuda_add)> cuda_add{nullptr};

/// Redirects XLA-compiled code that counts on a bar of this name to the bar's current pass.
void follow_in_xla(const Bar& bar);

void bind_worker_cells(nb::module_& module);
void bind_counting(nb::module_& module);
void bind_tqdm_count(nb::module_& module);
void bind_tracking(nb::module_& module);
void bind_jobs(nb::module_& module);
void bind_inspection(nb::module_& module);
void bind_printed(nb::module_& module);
void bind_text_frame(nb::module_& module);
void bind_mpi4py(nb::module_& module);
void bind_cuda(nb::module_& module);
void bind_xla(nb::module_& module);

}  // namespace rankbar::python
