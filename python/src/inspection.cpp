// The thread that looks into the interpreter: for stacks, and to see how a rank waits for torch.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <filesystem>
#include <random>

#include "api/access.hpp"
#include "bindings.hpp"
#include "inspect/calls.hpp"
#include "measure/phase_meter.hpp"
#include "runtime/engine.hpp"

namespace rankbar::python {
namespace {

/// For a scope, keeps the garbage collector from running the program's finalizers on this thread.
class PausedCollector {
 public:
  PausedCollector() = default;
  PausedCollector(const PausedCollector&) = delete;
  PausedCollector& operator=(const PausedCollector&) = delete;
  ~PausedCollector() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  const bool was_enabled_ = PyGC_Disable() != 0;
};

/// The innermost frames of a thread, with whole paths. No bytecode runs here, so that thread cannot
/// go on meanwhile, and no reference to its variables is kept.
std::vector<StackFrame> frames_of(nb::handle thread, std::size_t most) {
  const PausedCollector paused;
  std::vector<StackFrame> frames;
  nb::object frame = nb::handle(PySys_GetObject("_current_frames"))().attr("get")(thread);
  for (; !frame.is_none() && frames.size() < most; frame = frame.attr("f_back")) {
    const nb::object code = frame.attr("f_code");
    const nb::object line = frame.attr("f_lineno");
    frames.push_back({text_of(nb::str(code.attr("co_name"))),
                      text_of(nb::str(code.attr("co_filename"))),
                      line.is_none() ? 0 : nb::cast<int>(line)});
  }
  return frames;
}

class InspectionThread {
 public:
  /// `sample` is the `sample` of a rankbar._waits.TorchWaits. It is for the calling thread.
  InspectionThread(const Job& job, nb::object sample, const nb::str& own_folder)
      : sample_(std::move(sample)), own_folder_(text_of(own_folder) + "/") {
    const auto& engine = detail::Access::engine(job);
    if (!engine) return;
    interpreter_ = engine->interpreter();
    interpreter_->set_running(true);
    try {
      thread_.start(detail::worker_thread_name, [this] { run(); });
    } catch (const std::system_error&) {
      interpreter_->set_running(false);  // the Job has warned of the lack of threads
    }
  }
  InspectionThread(const InspectionThread&) = delete;
  InspectionThread& operator=(const InspectionThread&) = delete;
  ~InspectionThread() { stop(); }

  /// The thread must have ended before the interpreter does.
  void stop() {
    if (!thread_.started() || fork_detector_.in_forked_child()) return;
    interpreter_->set_running(false);
    const nb::gil_scoped_release unlocked;
    thread_.join();
  }

 private:
  void run() {
    const detail::Stopwatch age;
    std::minstd_rand random(static_cast<std::uint32_t>(getpid()));
    for (bool has_group = false;;) {
      // Random gaps keep the samples from falling in step with the program's loop.
      const double gap = detail::PhaseMeter::spacing(age.seconds()) *
                         std::uniform_real_distribution(0.6, 1.4)(random);
      interpreter_->sleep(has_group ? gap : 1);
      if (!interpreter_->is_running()) return;
      const nb::gil_scoped_acquire locked;
      try {
        if (interpreter_->wants_frames()) interpreter_->give_frames(shown_frames());
        const std::optional<detail::WaitSample> waits = sample_waits();
        has_group = waits.has_value();
        interpreter_->give_waits(waits);
      } catch (const std::exception&) {
        interpreter_->give_waits(std::nullopt);  // it relies on private parts of torch
      }
    }
  }

  std::vector<StackFrame> shown_frames() const {
    std::vector<StackFrame> frames = frames_of(program_thread_, 2 * detail::limits::stack_frames);
    std::erase_if(frames,
                  [&](const StackFrame& frame) { return frame.file.starts_with(own_folder_); });
    for (StackFrame& frame : frames) frame.file = std::filesystem::path(frame.file).filename();
    return frames;
  }

  std::optional<detail::WaitSample> sample_waits() const {
    const std::vector<StackFrame> frames = frames_of(program_thread_, 1);
    const StackFrame innermost = frames.empty() ? StackFrame{} : frames[0];
    using Sample = std::tuple<std::string, std::uint64_t, std::int64_t, double, double>;
    const auto sample =
        nb::cast<std::optional<Sample>>(sample_(innermost.function, innermost.file));
    if (!sample) return std::nullopt;
    const auto& [name, completed, issued, looks, waited] = *sample;
    const std::uint32_t call = detail::call_number(name);
    return detail::WaitSample{
        call == 0 && !name.empty() ? detail::call_number("torch.distributed") : call,
        0,
        completed,
        0,
        looks,
        waited,
        issued};
  }

  const nb::object sample_;
  const std::string own_folder_;
  const nb::object program_thread_ = nb::int_(PyThread_get_thread_ident());
  const detail::ForkDetector fork_detector_;
  std::shared_ptr<detail::Interpreter> interpreter_;
  detail::Thread thread_;
};

}  // namespace

void StepEnd::run() noexcept {
  const nb::error_scope keep_any_exception;
  const nb::object function = nb::steal(std::exchange(read, nullptr));
  PyObject* result = PyObject_CallNoArgs(function.ptr());
  Py_XSETREF(value, result);
  PyErr_Clear();
}

void bind_inspection(nb::module_& module) {
  nb::class_<InspectionThread>(module, "InspectionThread")
      .def(nb::init<const Job&, nb::object, const nb::str&>())
      .def("stop", &InspectionThread::stop);
  module.def(
      "read_at_next_add",
      [](nb::handle function) {
        Py_XSETREF(step_end.read, function.is_none() ? nullptr : function.inc_ref().ptr());
        return step_end.value != nullptr ? nb::steal(std::exchange(step_end.value, nullptr))
                                         : nb::none();
      },
      nb::arg().none());
}

}  // namespace rankbar::python
