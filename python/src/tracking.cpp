#include <unistd.h>

#include <array>
#include <optional>

#include "api/access.hpp"
#include "bindings.hpp"
#include "mark.hpp"
#include "runtime/engine.hpp"
#include "tqdm_count.hpp"

namespace rankbar::python {
namespace {

/// At shutdown the interpreter unwinds a daemon thread that tries to run Python. A destructor or
/// nanobind would turn that into an abort, so the thread blocks here for ever instead.
template <class Call>
auto in_python(Call call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

class PhaseScope {
 public:
  PhaseScope(const Job& job, const nb::str& name) {
    if (const auto& engine = detail::Access::engine(job)) {
      detail::Registry& registry = engine->registry();
      index_ = detail::catch_all_unguarded(registry, [&] { return registry.phase(text_of(name)); });
    }
  }

  void enter() {
    if (index_) mark_.enter(*index_);
  }
  void leave() { mark_.leave(); }

 private:
  std::optional<std::uint32_t> index_;
  Mark mark_;
};

/// An iterator that counts each item when its loop body ends. `on_end` is called once, with the
/// type of the exception that ended the loop or with None. With `counts_break`, a body that is left
/// by `break` or `return` has ended too.
class Tracker {
 public:
  Tracker(nb::handle iterable, nb::handle bar, nb::handle on_end, bool counts_break)
      : bar_object_(nb::borrow(bar)),
        on_end_(nb::borrow(on_end)),
        bar_(nb::cast<NativeBar*>(bar)),
        counts_break_(counts_break) {
    if (detail::Access::pass(bar_->bar)) mark_.enter(detail::body_phase);
    mark_.begin_fetch();
    inner_ = nb::steal(in_python([&] { return PyObject_GetIter(iterable.ptr()); }));
    mark_.end_fetch();
    if (inner_.is_valid()) return;
    end();
    throw nb::python_error();
  }
  /// For a loop over a tqdm. As tqdm's own generator, it does nothing until its first item is asked
  /// for.
  Tracker(nb::handle iterable, nb::handle tqdm, nb::handle count, nb::handle on_begin,
          nb::handle on_end)
      : inner_(nb::borrow(iterable)),
        bar_object_(nb::borrow(count)),
        on_end_(nb::borrow(on_end)),
        tqdm_(nb::borrow(tqdm)),
        on_begin_(nb::borrow(on_begin)),
        tqdm_count_(nb::cast<TqdmCount*>(count)) {}
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  /// A for loop drops its iterator while the exception that ends it is still set.
  ~Tracker() {
    const bool failing = PyErr_Occurred() != nullptr;
    // A generator that holds the loop is closed with GeneratorExit when its consumer stops.
    const bool left = !failing || PyErr_ExceptionMatches(PyExc_GeneratorExit) != 0;
    if (in_body_ && left && counts_break_) bar_->add(1);
    end();
    if (!failing && PyErr_Occurred() != nullptr) handle_unraisable();
  }

  static PyObject* next(PyObject* object) {
    if (!nb::inst_ready(object)) return nullptr;
    Tracker& self = *nb::inst_ptr<Tracker>(object);
    if (!self.inner_.is_valid()) return nullptr;
    if ((self.on_begin_.is_valid() && !self.begin()) ||
        (std::exchange(self.in_body_, false) && !self.count_item())) {
      self.end();
      return nullptr;
    }
    if (!self.inner_.is_valid()) return nullptr;  // another thread has ended the loop meanwhile
    ++self.fetching_;
    self.mark_.begin_fetch();
    PyObject* item = PyIter_Next(self.inner_.ptr());
    self.mark_.end_fetch();
    --self.fetching_;
    if (item != nullptr) {
      // Another thread has fetched an item meanwhile.
      if (std::exchange(self.in_body_, true) && !self.count_item()) Py_CLEAR(item);
    } else if (self.fetching_ == 0) {
      self.end();
    }
    return item;
  }

  static int traverse(PyObject* object, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(object));
    if (!nb::inst_ready(object)) return 0;
    const Tracker& self = *nb::inst_ptr<Tracker>(object);
    for (const nb::object* held :
         {&self.inner_, &self.bar_object_, &self.on_end_, &self.tqdm_, &self.on_begin_}) {
      Py_VISIT(held->ptr());
    }
    return 0;
  }

  /// The collector may have emptied `on_end` already, so it is not called.
  static int clear(PyObject* object) {
    if (!nb::inst_ready(object)) return 0;
    Tracker& self = *nb::inst_ptr<Tracker>(object);
    self.on_end_.reset();
    self.on_begin_.reset();
    self.tqdm_.reset();
    self.inner_.reset();
    return 0;
  }

  void close() {
    end();
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  }

 private:
  /// These two return false with an exception set.
  bool begin() {
    const nb::object on_begin = std::move(on_begin_);
    if (tqdm_count_->bar != nullptr && detail::Access::pass(tqdm_count_->bar->bar))
      mark_.enter(detail::body_phase);
    mark_.begin_fetch();
    inner_ = nb::steal(in_python([&] { return PyObject_GetIter(inner_.ptr()); }));
    mark_.end_fetch();
    std::optional<nb::error_scope> kept;
    if (!inner_.is_valid()) kept.emplace();
    const bool has_begun =
        nb::steal(in_python([&] { return PyObject_CallNoArgs(on_begin.ptr()); })).is_valid();
    return has_begun && inner_.is_valid();
  }
  bool count_item() {
    if (tqdm_count_ != nullptr) return tqdm_count_->step(tqdm_.ptr());
    bar_->add(1);
    return true;
  }

  /// Handles an exception where none can be raised. KeyboardInterrupt is raised again later.
  static void handle_unraisable() {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) == 0) return PyErr_WriteUnraisable(nullptr);
    PyErr_Clear();
    PyErr_SetInterrupt();
  }

  /// Leaves the exception that ended the loop set, or else one that `on_end` raises.
  void end() {
    const nb::object error =
        PyErr_Occurred() != nullptr ? nb::borrow(PyErr_Occurred()) : nb::none();
    std::optional<nb::error_scope> kept;
    if (!error.is_none()) kept.emplace();
    PyObject* const inner = inner_.release().ptr();
    if (std::exchange(on_begin_, {}).is_valid()) on_end_.reset();  // it never began
    const nb::object on_end = std::move(on_end_);
    const nb::object tqdm = std::move(tqdm_);
    mark_.leave();
    in_python([&] {
      Py_XDECREF(inner);
      if (!on_end.is_valid() || on_end.is_none()) return;
      const nb::object result =
          nb::steal(PyObject_CallFunctionObjArgs(on_end.ptr(), error.ptr(), nullptr));
      if (!result.is_valid() && kept) handle_unraisable();
    });
  }

  nb::object inner_;
  nb::object bar_object_;
  nb::object on_end_;
  nb::object tqdm_;
  nb::object on_begin_;  // until it has been called
  // One of these two is that of `bar_object_`.
  NativeBar* bar_ = nullptr;
  TqdmCount* tqdm_count_ = nullptr;
  const bool counts_break_ = false;
  Mark mark_;
  bool in_body_ = false;
  int fetching_ = 0;
};

}  // namespace

void bind_tracking(nb::module_& module) {
  nb::class_<PhaseScope>(module, "Phase")
      .def(nb::init<const Job&, const nb::str&>())
      .def("__enter__", &PhaseScope::enter)
      .def("__exit__", [](PhaseScope& self, const nb::args& /*exception*/) { self.leave(); });

  static std::array<PyType_Slot, 5> slots{
      {{Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
       {Py_tp_iternext, reinterpret_cast<void*>(Tracker::next)},
       {Py_tp_traverse, reinterpret_cast<void*>(Tracker::traverse)},
       {Py_tp_clear, reinterpret_cast<void*>(Tracker::clear)},
       {}}};
  nb::class_<Tracker>(module, "Tracker", nb::type_slots(slots.data()))
      .def(nb::init<nb::handle, nb::handle, nb::handle, bool>(), nb::arg().none(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def(nb::init<nb::handle, nb::handle, nb::handle, nb::handle, nb::handle>(), nb::arg().none(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("close", &Tracker::close);
}

}  // namespace rankbar::python
