#include <nanobind/stl/optional.h>
#include <cmath>

#include "api/access.hpp"
#include "bindings.hpp"

namespace rankbar::python {
namespace {

using namespace nb::literals;

struct NativeCounter {
  void add(std::int64_t n) { link.is_in_worker() ? link.add(n, 0) : counter.add(n); }

  Counter counter;
  WorkerLink link;
};

struct NativeGauge {
  void set(double value) {
    gauge.set(value);
    const bool is_finite = std::isfinite(value);
    if (!loss_of || (std::exchange(was_finite, is_finite) && is_finite)) return;
    detail::catch_all(*loss_of->registry,
                      [&] { loss_of->registry->note_loss(*loss_of, is_finite, 0); });
  }

  Gauge gauge;
  std::shared_ptr<detail::Pass> loss_of;  // if it is the training loss
  bool was_finite = false;
};

detail::Tally* tally_of(const NativeCounter& self) { return detail::Access::tally(self.counter); }
detail::Tally* tally_of(const NativeBar& self) {
  const auto& pass = detail::Access::pass(self.bar);
  return pass ? &pass->tally : nullptr;
}

/// Gives a bar or a counter its link to the rank. A copy has no tally, and counts through the link.
template <class Counting>
void link_to(Counting& self, std::optional<WorkerCell> cell, bool is_shared, const nb::str& bar,
             bool is_copy) {
  self.link = {is_copy ? ~0U : self.link.made_after_forks, std::move(cell), is_shared,
               text_of(bar)};
  detail::Tally* tally = tally_of(self);
  if (tally == nullptr || !is_shared || !self.link.cell) return;
  if (const detail::Cell* found = self.link.cell->find()) tally->include(*found);
}

/// The arguments of `link_to`, for a copy.
template <class Counting>
nb::tuple link_of(const Counting& self) {
  return nb::make_tuple(self.link.cell, self.link.is_shared, self.link.bar.c_str());
}

template <class Counting>
nb::class_<Counting> bind_linked(nb::module_& module, const char* name) {
  return nb::class_<Counting>(module, name)
      .def(nb::init<>())
      .def("_link_to", link_to<Counting>, nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def_prop_ro("_link", link_of<Counting>)
      .def_prop_ro("_is_in_worker", [](const Counting& self) { return self.link.is_in_worker(); });
}

/// `add(n=1)`, written against the CPython API, which takes half the time of a nanobind call.
template <class Counting>
PyObject* add_method(PyObject* self, PyObject* const* arguments, Py_ssize_t positional,
                     PyObject* keywords) {
  const Py_ssize_t named = keywords == nullptr ? 0 : PyTuple_Size(keywords);
  if (positional + named > 1 ||
      (named == 1 && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "n") != 0)) {
    return PyErr_Format(PyExc_TypeError, "add() takes only n");
  }
  if (!nb::inst_ready(self)) return PyErr_Format(PyExc_TypeError, "__init__() was not called");
  const std::int64_t n = positional + named == 0 ? 1 : PyLong_AsLongLong(arguments[0]);
  if (n == -1 && PyErr_Occurred() != nullptr) return nullptr;
  nb::inst_ptr<Counting>(self)->add(n);
  Py_RETURN_NONE;
}

template <class Counting>
void give_add(nb::handle type) {
  // The cast goes by way of void*, as the field has one type for every calling convention.
  static PyMethodDef method{
      "add", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(add_method<Counting>)),
      METH_FASTCALL | METH_KEYWORDS, "add($self, n=1)\n--\n\nCounts n more of this rank's own."};
  type.attr("add") =
      nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &method));
}

/// Calls a method of the Registry on a bar's pass.
template <auto Method, class... Arguments>
void on_pass(NativeBar& self, Arguments... arguments) {
  const auto& pass = detail::Access::pass(self.bar);
  if (!pass) return;
  detail::catch_all(*pass->registry, [&] { (*pass->registry.*Method)(*pass, arguments...); });
}

/// A copy in another process counts nothing.
nb::tuple as_inert(nb::handle self) { return nb::make_tuple(self.type(), nb::tuple()); }

}  // namespace

void bind_counting(nb::module_& module) {
  give_add<NativeCounter>(
      bind_linked<NativeCounter>(module, "Counter").def("__reduce__", [](nb::handle self) {
        return nb::module_::import_("rankbar._workers").attr("reduce_counter")(self);
      }));
  nb::class_<NativeGauge>(module, "Gauge")
      .def(nb::init<>())
      .def("set", &NativeGauge::set, "value"_a)
      .def("__reduce__", as_inert);

  // Python's fast call needs the method to belong to the object's exact class, not to a base.
  module.def("with_add", [](const nb::type_object& subclass) {
    give_add<NativeBar>(subclass);
    return subclass;
  });
  bind_linked<NativeBar>(module, "Bar")
      .def(
          "cover",
          [](NativeBar& self, double amount) {
            self.link.is_in_worker() ? self.link.add(0, amount) : self.bar.cover(amount);
          },
          "amount"_a)
      .def(
          "cover_to", [](NativeBar& self, double position) { self.bar.cover_to(position); },
          "position"_a)
      .def(
          "set_total", [](NativeBar& self, std::int64_t total) { self.bar.set_total(total); },
          "total"_a)
      .def(
          "set_label",
          [](NativeBar& self, const nb::str& label) { self.bar.set_label(text_of(label)); },
          "label"_a)
      .def("_counter",
           [](NativeBar& self, const nb::str& name) {
             return NativeCounter{self.bar.counter(text_of(name)), {}};
           })
      .def("_gauge",
           [](NativeBar& self, const nb::str& name, bool is_loss) {
             return NativeGauge{self.bar.gauge(text_of(name)),
                                is_loss ? detail::Access::pass(self.bar) : nullptr};
           })
      .def("_note_loss", on_pass<&detail::Registry::note_loss, bool, std::int64_t>)
      .def("_set_in_step", on_pass<&detail::Registry::set_in_step, bool>)
      .def("_set_observed", on_pass<&detail::Registry::set_observed>)
      .def("_end",
           [](NativeBar& self, bool failed) { failed ? self.bar.fail() : self.bar.finish(); })
      .def("should_stop",
           [](NativeBar& self) { return detail::should_stop<nb::gil_scoped_release>(self.bar); })
      .def("_stop", [](NativeBar& self) { self.bar.stop(); })
      .def(
          "residual", [](NativeBar& self, double value) { self.bar.residual(value); }, "value"_a)
      .def("_plan_pause", on_pass<&detail::Registry::plan_pause, double, double, double>)
      .def("_set_deadline", on_pass<&detail::Registry::set_deadline, double, bool>)
      .def("_suggest_total", on_pass<&detail::Registry::suggest_total, std::int64_t>)
      .def("_set_source", on_pass<&detail::Registry::set_source, double>)
      .def("_count_fractions", on_pass<&detail::Registry::count_fractions, double>)
      .def("_set_style", on_pass<&detail::Registry::set_style, bool, int>)
      .def("_clear_total",
           [](NativeBar& self) { on_pass<&detail::Registry::set_total>(self, std::nullopt); })
      .def_prop_rw(
          "_added", [](NativeBar& self) { return static_cast<std::int64_t>(self.added); },
          [](NativeBar& self, std::int64_t n) { self.added = static_cast<std::uint64_t>(n); });
}

}  // namespace rankbar::python
