// The thread that looks into the interpreter: for stacks, and to see how a rank waits for torch.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "api/access.hpp"
#include "bindings.hpp"
#include "measure/phase_meter.hpp"
#include "preload/calls.hpp"
#include "runtime/engine.hpp"
#include "tqdm_count.hpp"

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

/// Torch's default process group, or None. No bytecode runs here.
nb::object default_group() {
  nb::object found = nb::borrow<nb::dict>(PyImport_GetModuleDict())
                         .attr("get")("torch.distributed.distributed_c10d");
  for (const char* name : {"_world", "_default_pg"}) found = nb::getattr(found, name, nb::none());
  return found;
}

/// One of the program's threads, as Python and as the kernel number it.
struct ProgramThread {
  nb::object ident;
  pid_t id = 0;
};

/// Null unless something has put itself in the way of sys.stderr, as W&B does to keep a run's
/// console. No bytecode runs here.
nb::object wrapped_standard_error() {
  const nb::handle stream = PySys_GetObject("stderr");
  if (!stream.is_valid() || stream.is_none()) return {};
  if (!stream.is(PySys_GetObject("__stderr__"))) return nb::borrow(stream);
  const nb::object own = nb::getattr(stream, "__dict__", nb::none());
  return PyDict_Check(own.ptr()) && PyDict_GetItemString(own.ptr(), "write") != nullptr
             ? nb::borrow(stream)
             : nb::object();
}

/// Gives rankbar's lines to whatever has wrapped sys.stderr, which would have got tqdm's.
class PythonLines : public detail::LineWriter {
 public:
  void set_interpreter(std::shared_ptr<detail::Interpreter> interpreter) {
    const std::lock_guard lock(mutex_);
    interpreter_ = std::move(interpreter);
  }

  void write(const detail::File& standard_error, const std::string& line) override {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<detail::Interpreter> interpreter = interpreter_;
    lock.unlock();
    if (!interpreter || !interpreter->ask_to_write(line)) standard_error.write(line);
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<detail::Interpreter> interpreter_;
};

class InspectionThread {
 public:
  /// `sample` is the `sample` of a rankbar._waits.TorchWaits. It looks at the calling thread and
  /// at the main one, whose `threading` identifier is given. `follow` brings the tqdm bars up to
  /// date.
  InspectionThread(const Job& job, nb::object sample, nb::object follow, const nb::str& own_folder,
                   nb::int_ main_thread)
      : sample_(std::move(sample)),
        follow_(std::move(follow)),
        own_folder_(text_of(own_folder) + "/"),
        main_{std::move(main_thread), getpid()} {
    const auto& engine = detail::Access::engine(job);
    if (!engine) return;
    interpreter_ = engine->interpreter();
    interpreter_->set_running(true);
    if (const auto lines =
            std::dynamic_pointer_cast<PythonLines>(engine->console().stderr_info().line_writer))
      lines->set_interpreter(interpreter_);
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
      write_line();
      try {
        if (std::exchange(TqdmCount::any_is_behind, false)) follow_();
        if (interpreter_->wants_frames()) interpreter_->give_frames(shown_frames());
        const std::optional<detail::WaitSample> waits = sample_waits();
        has_group = waits.has_value();
        interpreter_->give_waits(waits);
      } catch (const std::exception&) {
        interpreter_->give_waits(std::nullopt);  // it relies on private parts of torch
      }
    }
  }

  void write_line() const {
    const std::optional<std::string> line = interpreter_->take_line();
    if (!line) return;
    bool is_written = false;
    try {
      if (const nb::object stream = wrapped_standard_error(); stream.is_valid()) {
        stream.attr("write")(nb::str(line->c_str()));
        is_written = true;
        stream.attr("flush")();
      }
    } catch (const std::exception&) {
      // The wrapper is the program's. A line that it refuses goes the usual way.
    }
    interpreter_->end_line(is_written);
  }

  /// The thread that opened the first bar may have been a short-lived helper.
  const ProgramThread& watched() const {
    return tgkill(main_.id, joiner_.id, 0) == 0 ? joiner_ : main_;
  }

  std::vector<StackFrame> shown_frames() const {
    std::vector<StackFrame> frames = frames_of(watched().ident, 2 * detail::limits::stack_frames);
    std::erase_if(frames,
                  [&](const StackFrame& frame) { return frame.file.starts_with(own_folder_); });
    for (StackFrame& frame : frames) frame.file = std::filesystem::path(frame.file).filename();
    return frames;
  }

  std::optional<detail::WaitSample> sample_waits() const {
    // Wherever bytecode runs, the garbage collector may run the program's finalizers.
    if (const PausedCollector paused; default_group().is_none()) return std::nullopt;
    nb::list places;
    const auto add_place = [&](const ProgramThread& thread) {
      for (const StackFrame& innermost : frames_of(thread.ident, 1))
        places.append(nb::make_tuple(thread.id, innermost.function, innermost.file));
    };
    add_place(watched());
    if (watched().id != main_.id) add_place(main_);
    using Sample = std::tuple<std::string, std::uint64_t, std::int64_t, double, double>;
    const auto sample = nb::cast<std::optional<Sample>>(sample_(places));
    if (!sample) return std::nullopt;
    const auto& [name, completed, issued, checks, waited] = *sample;
    const std::uint32_t call = detail::call_number(name);
    return detail::WaitSample{
        call == 0 && !name.empty() ? detail::call_number("torch.distributed") : call,
        0,
        completed,
        0,
        checks,
        waited,
        issued};
  }

  const nb::object sample_;
  const nb::object follow_;
  const std::string own_folder_;
  const ProgramThread main_;
  const ProgramThread joiner_{nb::int_(PyThread_get_thread_ident()), gettid()};
  const detail::ForkDetector fork_detector_;
  std::shared_ptr<detail::Interpreter> interpreter_;
  detail::Thread thread_;
};

}  // namespace

void StepEnd::run() noexcept {
  const nb::error_scope keep_any_exception;
  is_wanted = false;
  try {
    issued = nb::cast<std::int64_t>(default_group().attr("_get_sequence_number_for_group")());
  } catch (const std::exception&) {
    issued.reset();  // the group has been destroyed
  }
}

void bind_inspection(nb::module_& module) {
  // The parent's may be locked at the moment of a fork.
  const auto renew = [] {
    new (&detail::line_writer())
        std::shared_ptr<detail::LineWriter>(std::make_shared<PythonLines>());
  };
  renew();
  pthread_atfork(nullptr, nullptr, renew);
  nb::class_<InspectionThread>(module, "InspectionThread")
      .def(nb::init<const Job&, nb::object, nb::object, const nb::str&, nb::int_>())
      .def("stop", &InspectionThread::stop);
  // Returns what the last request brought, if an add() has come since, and makes the next request.
  module.def("issued_at_step_end", [] {
    step_end.is_wanted = true;
    return std::exchange(step_end.issued, std::nullopt);
  });
}

}  // namespace rankbar::python
