#include "tqdm_count.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "os/clock.hpp"

namespace rankbar::python {
namespace {

/// Made once, since a lookup by one of these compares only pointers.
struct AttributeNames {
  static PyObject* name(const char* text) { return PyUnicode_InternFromString(text); }

  PyObject* const count = name("_rankbar");
  PyObject* const hidden_n = name("_rankbar_n");
  PyObject* const other_update = name("_rankbar_update");
  PyObject* const draw = name("_rankbar_draw");
  PyObject* const draw_loop = name("_rankbar_draw_loop");
  PyObject* const follow = name("_rankbar_follow");
  PyObject* const n = name("n");
  PyObject* const total = name("total");
  PyObject* const disable = name("disable");
  PyObject* const last_print_n = name("last_print_n");
  PyObject* const last_print_t = name("last_print_t");
  PyObject* const start_t = name("start_t");
  PyObject* const miniters = name("miniters");
  PyObject* const mininterval = name("mininterval");
  PyObject* const delay = name("delay");
  PyObject* const one = PyLong_FromLong(1);
};
const AttributeNames* names = nullptr;
PyTypeObject* count_type = nullptr;

/// Null if there is none. A lookup by a str cannot fail.
PyObject* attribute(PyObject* attributes, PyObject* name) {
  return PyDict_GetItemWithError(attributes, name);
}

bool is_count(PyObject* object) {
  static PyTypeObject* last_seen = nullptr;  // rankbar's classes are never freed
  if (Py_TYPE(object) != last_seen && !PyObject_TypeCheck(object, count_type)) return false;
  last_seen = Py_TYPE(object);
  return true;
}

/// It is a few milliseconds behind, and five times as quick to read as the exact clock.
double coarse_time() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// NaN for anything but Python's own int and float.
double value_of(PyObject* number) {
  if (number != nullptr && PyFloat_CheckExact(number)) return PyFloat_AsDouble(number);
  if (number == nullptr || !PyLong_CheckExact(number)) return std::nan("");
  int overflows = 0;
  const long long whole = PyLong_AsLongLongAndOverflow(number, &overflows);
  return overflows == 0 ? static_cast<double>(whole) : std::nan("");
}

double number_at(PyObject* attributes, PyObject* name) {
  return value_of(attribute(attributes, name));
}

/// How many more items tqdm lets pass before it looks at the clock.
double items_until_look(PyObject* attributes, double n) {
  return number_at(attributes, names->miniters) - (n - number_at(attributes, names->last_print_n));
}

nb::object attributes_of(PyObject* tqdm) {
  return nb::steal(PyObject_GenericGetDict(tqdm, nullptr));
}

bool call(PyObject* tqdm, PyObject* method) {
  return nb::steal(PyObject_CallMethodObjArgs(tqdm, method, nullptr)).is_valid();
}

PyObject* update_method(PyObject* self, PyObject* const* arguments, Py_ssize_t positional,
                        PyObject* keywords) {
  const Py_ssize_t named = keywords == nullptr ? 0 : PyTuple_Size(keywords);
  if (positional + named > 1 ||
      (named == 1 && PyUnicode_Compare(PyTuple_GetItem(keywords, 0), names->n) != 0))
    return PyErr_Format(PyExc_TypeError, "update() takes only n");
  return TqdmCount::update(self, positional + named == 0 ? names->one : arguments[0]);
}

}  // namespace

nb::object TqdmCount::position(PyObject* attributes) const {
  nb::object n = nb::borrow(attribute(attributes, has_hidden_n ? names->hidden_n : names->n));
  if (!n.is_valid()) n = nb::int_(0);
  if (!loop_start.is_valid() || loop_items == 0) return n;
  nb::object of_loop = loop_start + nb::int_(loop_items);
  return of_loop > n ? of_loop : n;
}

bool TqdmCount::is_too_early_to_draw() const { return coarse_time() < draws_after_; }

/// Also true where tqdm itself has to decide, since one of its numbers is of another type.
bool TqdmCount::is_draw_due(PyObject* attributes, double n) {
  if (items_until_look(attributes, n) > 0) return false;
  const double wait =
      std::max(
          number_at(attributes, names->last_print_t) + number_at(attributes, names->mininterval),
          number_at(attributes, names->start_t) + number_at(attributes, names->delay)) -
      detail::unix_time();
  // The program may change those, so they are read again soon.
  constexpr double tick_of_the_clock = 0.01;
  if (wait > 0) draws_after_ = coarse_time() + std::min(wait - tick_of_the_clock, 0.05);
  return !(wait > 0);
}

bool TqdmCount::is_follow_due() {
  constexpr double period = 0.05;
  const double now = coarse_time();
  any_is_behind = true;
  if (now < next_follow_) return false;
  next_follow_ = now + period;
  return true;
}

PyObject* TqdmCount::update(PyObject* tqdm, PyObject* amount) try {
  const nb::object held = attributes_of(tqdm);
  PyObject* const attributes = held.ptr();
  if (attributes == nullptr) return nullptr;
  PyObject* const found = attribute(attributes, names->count);
  if (found == Py_None && attribute(attributes, names->disable) == Py_True) Py_RETURN_NONE;
  const double by = value_of(amount);
  if (found == nullptr || !is_count(found) || !(by >= 0 && by < HUGE_VAL))
    return PyObject_CallMethodObjArgs(tqdm, names->other_update, amount, nullptr);
  TqdmCount& self = *nb::inst_ptr<TqdmCount>(found);
  PyObject* const key = self.has_hidden_n ? names->hidden_n : names->n;
  PyObject* const before = attribute(attributes, key);
  const auto is_drawn = [&] { return attribute(attributes, names->disable) == Py_False; };
  if (!self.is_open || before == nullptr ||
      !(PyLong_CheckExact(before) || PyFloat_CheckExact(before)) ||
      !(self.keeps_n || self.has_hidden_n || is_drawn()))
    return PyObject_CallMethodObjArgs(tqdm, names->other_update, amount, nullptr);

  const bool is_in_loop = self.loop_start.is_valid();
  const nb::object after = nb::steal(
      PyNumber_Add(is_in_loop && self.keeps_n ? self.position(attributes).ptr() : before, amount));
  if (!after.is_valid() || PyDict_SetItem(attributes, key, after.ptr()) != 0) return nullptr;
  if (self.bar == nullptr) Py_RETURN_NONE;
  const double n = value_of(after.ptr());
  constexpr double largest_exact = 0x1p53;
  const bool stays_plain = self.is_plain && PyLong_CheckExact(after.ptr()) && n < largest_exact &&
                           (is_in_loop || n >= static_cast<double>(self.counted)) &&
                           attribute(attributes, names->total) == self.total.ptr();
  if (stays_plain) {
    self.advance_to(static_cast<std::int64_t>(n));
  } else if ((self.is_plain || self.is_follow_due()) && !call(tqdm, names->follow)) {
    return nullptr;
  }
  if (!self.is_too_early_to_draw() && is_drawn() && self.is_draw_due(attributes, n))
    return PyObject_CallMethodObjArgs(tqdm, names->draw, nullptr);
  Py_RETURN_NONE;
} catch (nb::python_error& error) {
  error.restore();
  return nullptr;
}

bool TqdmCount::check_loop(PyObject* tqdm) {
  // tqdm's own thread may lower `miniters`. That matters less where tqdm draws nothing.
  const double most_between_checks = is_silent ? 32 : 1;
  items_until_check = bar == nullptr ? INT64_MAX : 1;
  if (bar == nullptr) return true;
  if (!is_plain && is_follow_due() && !call(tqdm, names->follow)) return false;
  if (is_too_early_to_draw()) return true;
  const nb::object attributes = attributes_of(tqdm);
  if (!attributes.is_valid()) return false;
  const bool is_drawn = attribute(attributes.ptr(), names->disable) == Py_False;
  const double n = value_of(loop_start.ptr()) + static_cast<double>(loop_items);
  const double until_look = is_drawn ? items_until_look(attributes.ptr(), n) : most_between_checks;
  if (until_look > 0 && is_plain)
    items_until_check =
        static_cast<std::int64_t>(std::ceil(std::min(until_look, most_between_checks)));
  return until_look > 0 || !is_draw_due(attributes.ptr(), n) || call(tqdm, names->draw_loop);
}

void bind_tqdm_count(nb::module_& module) {
  names = new AttributeNames;
  auto type = nb::class_<TqdmCount>(module, "TqdmCount")
                  .def(nb::init<>())
                  .def_rw("is_open", &TqdmCount::is_open)
                  .def_rw("is_silent", &TqdmCount::is_silent)
                  .def_rw("keeps_n", &TqdmCount::keeps_n)
                  .def_rw("has_hidden_n", &TqdmCount::has_hidden_n)
                  .def_ro("is_plain", &TqdmCount::is_plain)
                  .def("count_on",
                       [](TqdmCount& self, nb::handle bar) {
                         self.bar = nb::cast<NativeBar*>(self.bar_object = nb::borrow(bar));
                         self.is_plain = false;
                       })
                  // No other thread can count between the two readings.
                  .def("position_and_added",
                       [](const TqdmCount& self, const nb::dict& attributes) {
                         return nb::make_tuple(
                             self.position(attributes.ptr()),
                             self.bar != nullptr ? static_cast<std::int64_t>(self.bar->added) : 0);
                       })
                  .def(
                      "set_plain",
                      [](TqdmCount& self, bool is_plain, std::int64_t initial, nb::handle total) {
                        self.is_plain = is_plain && self.bar != nullptr &&
                                        (!self.loop_start.is_valid() ||
                                         PyLong_CheckExact(self.loop_start.ptr()));
                        if (self.is_plain)
                          self.counted = initial + static_cast<std::int64_t>(self.bar->added);
                        self.total = nb::borrow(total);
                        self.items_until_check = 0;
                      },
                      nb::arg(), nb::arg(), nb::arg().none())
                  .def("begin_loop",
                       [](TqdmCount& self, nb::handle start) {
                         const double value = value_of(start.ptr());
                         self.loop_start = nb::borrow(start);
                         self.whole_loop_start =
                             std::abs(value) < 0x1p53 ? static_cast<std::int64_t>(value) : 0;
                         self.is_plain = self.is_plain && PyLong_CheckExact(start.ptr());
                         self.loop_items = self.items_until_check = 0;
                       })
                  .def_prop_ro("loop_n",
                               [](const TqdmCount& self) {
                                 return self.loop_start.is_valid()
                                            ? self.loop_start + nb::int_(self.loop_items)
                                            : nb::object(nb::none());
                               })
                  .def("end_loop", [](TqdmCount& self) { self.loop_start.reset(); });
  count_type = reinterpret_cast<PyTypeObject*>(type.ptr());

  module.def("give_update", [](const nb::type_object& tqdm) {
    // The cast goes by way of void*, as the field has one type for every calling convention.
    static PyMethodDef method{
        "update", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(update_method)),
        METH_FASTCALL | METH_KEYWORDS,
        "update(self, n=1)\n--\n\nAdds n to the count. Returns True if the bar was drawn."};
    tqdm.attr("update") =
        nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(tqdm.ptr()), &method));
  });
  // Ten lookups in os.environ would take longer than tqdm takes to make a disabled bar.
  module.def("has_tqdm_variables", [] {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      if (**entry == 'T' && std::string_view(*entry).starts_with("TQDM_")) return true;
    }
    return false;
  });
}

}  // namespace rankbar::python
