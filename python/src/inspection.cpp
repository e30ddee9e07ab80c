// The thread that looks into the interpreter: for stacks, and to see what a trainer waits for.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "api/access.hpp"
#include "bindings.hpp"
#include "measure/phase_meter.hpp"
#include "os/thread.hpp"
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

/// Calls `visit(code, frame)` for a thread's innermost frames. No bytecode runs here, so that
/// thread cannot go on meanwhile, and no reference to its variables is kept.
template <class Visit>
void visit_frames(nb::handle thread, std::size_t most, Visit visit) {
  const PausedCollector paused;
  nb::object frame = nb::handle(PySys_GetObject("_current_frames"))().attr("get")(thread);
  for (std::size_t depth = 0; !frame.is_none() && depth < most;
       ++depth, frame = frame.attr("f_back"))
    visit(frame.attr("f_code"), frame);
}

/// With whole paths.
std::vector<StackFrame> frames_of(nb::handle thread) {
  std::vector<StackFrame> frames;
  visit_frames(thread, 2 * detail::limits::stack_frames,
               [&](const nb::object& code, const nb::object& frame) {
                 const nb::object line = frame.attr("f_lineno");
                 frames.push_back({text_of(nb::str(code.attr("co_name"))),
                                   text_of(nb::str(code.attr("co_filename"))),
                                   line.is_none() ? 0 : nb::cast<int>(line)});
               });
  return frames;
}

/// Null unless the program has imported it. No bytecode runs here.
nb::handle imported(const char* module) {
  return PyDict_GetItemString(PyImport_GetModuleDict(), module);
}

/// By its backends, since older versions of torch do not count for a group that may have several.
std::int64_t issued_in(nb::handle group) {
  nb::set backends;  // one may serve several kinds of device
  for (const nb::handle device : nb::list(group.attr("_device_types")))
    backends.add(group.attr("_get_backend")(device));
  std::int64_t issued = 0;
  for (const nb::handle backend : backends)
    issued += nb::cast<std::int64_t>(backend.attr("_get_sequence_number_for_group")());
  return issued;
}

/// On all of torch's groups. No bytecode runs here.
std::int64_t collectives_issued() {
  const nb::handle c10d = imported("torch.distributed.distributed_c10d");
  if (!c10d.is_valid()) return 0;
  std::int64_t issued = 0;
  for (const nb::handle group : nb::list(nb::getattr(c10d, "_pg_map", nb::tuple())))
    issued += issued_in(group);
  return issued;
}

/// One of the program's threads, as Python and as the kernel number it.
struct ProgramThread {
  nb::object ident;
  pid_t id = 0;
};

/// Null unless something has put itself in the way of sys.stderr, as W&B does to keep a run's
/// console. A plain file or a StringIO in its place would only swallow the job's log. No bytecode
/// runs here.
nb::object wrapped_standard_error() {
  const nb::handle stream = PySys_GetObject("stderr");
  if (!stream.is_valid() || stream.is_none()) return {};
  if (!nb::getattr(stream.type(), "__module__", nb::none()).equal(nb::str("_io")))
    return nb::borrow(stream);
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
  /// `watch` is a rankbar._watch.Watch. It looks at the calling thread and at the main one, whose
  /// `threading` identifier is given. `follow` brings the tqdm bars up to date.
  InspectionThread(const Job& job, nb::object watch, nb::object follow, const nb::str& own_folder,
                   nb::int_ main_thread)
      : watch_(std::move(watch)),
        follow_(std::move(follow)),
        own_folder_(text_of(own_folder) + "/"),
        main_{std::move(main_thread), getpid()} {
    const auto& engine = detail::Access::engine(job);
    if (!engine) return;
    registry_ = engine->registry().shared_from_this();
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
  /// Each turn keeps Python's lock from the program. Once the job has settled, they come so seldom
  /// that they take a small share of its time.
  static double spacing(double age, double turns) {
    constexpr double settled_after = 60;
    constexpr double share = 0.0005;
    constexpr double longest = 0.7;  // a rank with no sample for a second seems to stand still
    const double usual = detail::PhaseMeter::spacing(age);
    if (age < settled_after) return usual;
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    const double seconds =
        static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
    return std::clamp(seconds / turns / share, usual, longest);
  }

  void run() {
    const detail::Stopwatch age;
    std::minstd_rand random(static_cast<std::uint32_t>(getpid()));
    double sampled_at = 0;
    double turns = 0;
    for (bool has_torch = true;;) {
      // Random gaps keep the samples from falling in step with the program's loop.
      const double gap =
          spacing(age.seconds(), ++turns) * std::uniform_real_distribution(0.6, 1.4)(random);
      interpreter_->sleep(has_torch ? gap : 1);
      if (!interpreter_->is_running()) return;
      const nb::gil_scoped_acquire locked;
      write_line();
      try {
        if (std::exchange(TqdmCount::any_is_behind, false)) follow_();
        if (interpreter_->wants_frames()) interpreter_->give_frames(shown_frames());
        // Wherever bytecode runs, the garbage collector may run the program's finalizers.
        has_torch = imported("torch").is_valid();
        const double now = registry_->context().now() - registry_->context().suspended();
        const double passed = now - std::exchange(sampled_at, now);
        if (has_torch) sample_trainer(passed);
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
        watch_.attr("write_line")(stream, nb::str(line->c_str()));
        is_written = true;
      }
    } catch (const std::exception&) {
      // The wrapper is the program's. A line that it refuses goes the usual way.
    }
    interpreter_->end_line(is_written);
  }

  /// The thread that opened the first bar may have been a short-lived helper.
  const ProgramThread& watched() const { return detail::has_thread(joiner_.id) ? joiner_ : main_; }

  /// Below a wait for a loader come the frames of the worker that it waits for.
  std::vector<StackFrame> shown_frames() const {
    std::vector<StackFrame> frames = frames_of(watched().ident);
    const auto is_in_loader = [](const StackFrame& frame) {
      return frame.function == "_try_get_data";
    };
    if (const auto wait = std::ranges::find_if(frames, is_in_loader); wait != frames.end()) {
      using Frame = std::tuple<nb::str, nb::str, int>;
      std::vector<StackFrame> inner;
      for (const nb::handle each : watch_.attr("frames_of_busy_worker")()) {
        const auto [function, file, line] = nb::cast<Frame>(each);
        inner.push_back({text_of(function), text_of(file), line});
      }
      if (!inner.empty())
        frames.insert(frames.erase(frames.begin(), wait), inner.begin(), inner.end());
    }
    // What has called `python -m rankbar` is no part of the program.
    frames.erase(std::ranges::find(frames, own_folder_ + "__main__.py", &StackFrame::file),
                 frames.end());
    std::erase_if(frames,
                  [&](const StackFrame& frame) { return frame.file.starts_with(own_folder_); });
    for (StackFrame& frame : frames) frame.file = std::filesystem::path(frame.file).filename();
    return frames;
  }

  /// As a rankbar._watch.Thread.
  static nb::tuple look_at(const ProgramThread& thread) {
    constexpr std::size_t deepest = 60;
    constexpr std::size_t with_lines = 3;
    nb::list codes;
    nb::list lines;
    visit_frames(thread.ident, deepest, [&](const nb::object& code, const nb::object& frame) {
      codes.append(code);
      if (lines.size() < with_lines) lines.append(frame.attr("f_lineno"));
    });
    return nb::make_tuple(thread.id, codes, lines);
  }

  /// What it finds stands for the `passed` seconds since the last sample.
  void sample_trainer(double passed) const {
    nb::list threads;
    threads.append(look_at(watched()));
    if (watched().id != main_.id) threads.append(look_at(main_));
    const nb::object sample = watch_.attr("sample")(threads);
    const auto is = [&](const char* what) { return nb::cast<bool>(sample.attr(what)); };
    registry_->add_trainer_times({is("waits_for_data") ? passed : 0, is("saves") ? passed : 0});
    const nb::object waits = sample.attr("waits");
    if (waits.is_none()) return interpreter_->give_waits(std::nullopt);
    const auto [name, issued, checks, waited, has_one_group, is_queueing, may_wait_unseen,
                timeout] = nb::cast<std::tuple<std::string, std::uint64_t, double, double, bool,
                                               bool, bool, std::optional<double>>>(waits);
    const std::uint32_t call = detail::call_number(name);
    interpreter_->give_waits(detail::WaitSample{
        .call = call == 0 && !name.empty() ? detail::call_number("torch.distributed") : call,
        .completed = issued,
        .checks = checks,
        .waited = waited,
        .torch = detail::TorchSample{has_one_group, is_queueing, may_wait_unseen, timeout}});
  }

  const nb::object watch_;
  const nb::object follow_;
  const std::string own_folder_;
  const ProgramThread main_;
  const ProgramThread joiner_{nb::int_(PyThread_get_thread_ident()), detail::thread_id()};
  const detail::ForkDetector fork_detector_;
  std::shared_ptr<detail::Registry> registry_;
  std::shared_ptr<detail::Interpreter> interpreter_;
  detail::Thread thread_;
};

}  // namespace

void StepEnd::run() noexcept {
  const nb::error_scope keep_any_exception;
  is_wanted = false;
  try {
    issued = collectives_issued();
  } catch (const std::exception&) {
    issued.reset();  // a backend may have no such count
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
  module.def("issued_in", issued_in);
  module.def("collectives_issued", collectives_issued);
  // Returns what the last request brought, if an add() has come since, and makes the next request.
  module.def("issued_at_step_end", [] {
    step_end.is_wanted = true;
    return std::exchange(step_end.issued, std::nullopt);
  });
}

}  // namespace rankbar::python
