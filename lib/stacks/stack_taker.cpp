#include "stacks/stack_taker.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <system_error>

#include "os/format.hpp"
#include "os/mappings.hpp"
#include "os/processes.hpp"
#include "preload/calls.hpp"

namespace rankbar::detail {
namespace {

constexpr const char* unwinder_path = "lib/rankbar/rankbar-unwind";

/// It is under `prefix`, or else in a folder above the file that holds this code.
std::filesystem::path find_unwinder(const std::filesystem::path& prefix) {
  if (const auto path = prefix / unwinder_path; !prefix.empty() && access(path.c_str(), X_OK) == 0)
    return path;
  const std::vector<Mapping> mappings = mappings_of(getpid());
  const Mapping* own = mapping_at(mappings, reinterpret_cast<std::uintptr_t>(&find_unwinder));
  std::filesystem::path folder = own != nullptr ? own->file : "";
  struct stat code {};
  stat(folder.c_str(), &code);
  for (int level = 0; level < 5 && folder.has_relative_path(); ++level) {
    folder = folder.parent_path();
    std::filesystem::path path = folder / unwinder_path;
    // Anyone could have put one into a folder such as /tmp.
    struct stat found {};
    if (lstat(path.c_str(), &found) == 0 &&
        (found.st_uid == 0 || found.st_uid == geteuid() || found.st_uid == code.st_uid))
      return path;
  }
#ifdef RANKBAR_UNWINDER  // a static library is in a program that may be anywhere
  if (access(RANKBAR_UNWINDER, X_OK) == 0) return RANKBAR_UNWINDER;
#endif
  throw std::runtime_error("rankbar-unwind is not installed; it is built only where libdw is");
}

}  // namespace

StackTaker::StackTaker(std::shared_ptr<Interpreter> interpreter)
    : interpreter_(std::move(interpreter)) {}

StackTaker::StackTaker(pid_t child, std::function<RankbarPage()> read_page, std::string prefix)
    : read_page_(std::move(read_page)),
      process_(child),
      thread_(child),
      prefix_(std::move(prefix)) {}

/// The program may be a script that has started the real one.
pid_t StackTaker::mpi_process() const {
  const pid_t process = read_page_().mpi_process;
  if (process < 0)
    throw std::runtime_error("the program is a launcher, whose ranks rankbar does not see");
  const bool is_wrapped = process_ != getpid();
  return is_wrapped && process > 0 && descends_from(process, getppid()) ? process : process_;
}

ThreadCopy StackTaker::copy(MayStop may_stop) const {
  if (const pid_t process = mpi_process(); process != process_)
    return copy_thread(process, process, may_stop);
  const bool has_ended =
      access(format_text("/proc/{}/task/{}", process_, thread_).c_str(), F_OK) != 0;
  return copy_thread(process_, has_ended ? process_ : thread_, may_stop);
}

/// The MPI call that the sampling library has noted, and the function that has made it.
NativeStack StackTaker::call_site() const try {
  // A rank that polls is inside its call only part of the time.
  RankbarPage page = read_page_();
  for (int look = 0; look < 20 && page.call == 0 && page.mpi_process > 0; ++look) {
    Wakeup().sleep(0.001);
    page = read_page_();
  }
  if (!call_name(page.call).starts_with("MPI_")) return {};
  ThreadCopy site{{.process = mpi_process(), .is_call_site = true}, ""};
  site.state.registers[registers::program_counter] = page.caller;
  NativeStack stack = unwind(site);
  stack.frames.insert(stack.frames.begin(),
                      {{std::string(call_name(page.call)), "", 0}, "libmpi."});
  return stack;
} catch (const std::runtime_error&) {
  return {};
}

NativeStack StackTaker::unwind(const ThreadCopy& copy) const {
  constexpr double timeout = 20;
  const File input(memfd_create("rankbar-stack", MFD_CLOEXEC));
  input.write(encode(copy));
  lseek(input.descriptor(), 0, SEEK_SET);
  const auto output = output_of({find_unwinder(prefix_)}, environment_, timeout, input);
  if (!output) throw std::runtime_error("reading the program's symbols takes too long");
  return decode_native_stack(*output);
}

/// Nothing for this process, and for one that has no Python that can be read.
std::optional<PythonProcess> StackTaker::python_in(pid_t process) const try {
  const auto is_python = [](const Mapping& each) {
    return is_name_of_python(std::filesystem::path(each.file).filename().native());
  };
  if (process == getpid() || std::ranges::none_of(mappings_of(process), is_python))
    return std::nullopt;
  return PythonProcess(process, unwind({{.process = process, .wants_python = true}, ""}).python);
} catch (const std::runtime_error&) {
  return std::nullopt;
}

RankStack StackTaker::take_of_frozen(pid_t process) const try {
  // In a container the id may be some other process's.
  const std::vector<ThreadInfo> threads = threads_of(process);
  const auto is_our_thread = [](const ThreadInfo& thread) {
    return thread.name == main_thread_name;
  };
  const auto ours = std::ranges::find_if(threads, is_our_thread);
  if (ours == threads.end() || !ours->stopped) return {{}, "no answer"};
  const NativeStack native = unwind(copy_thread(process, process));
  const std::optional<PythonProcess> python = python_in(process);
  const std::vector<StackFrame> frames = python ? python->frames() : std::vector<StackFrame>{};
  RankStack stack = frames.empty() ? shown_stack(native) : shown_stack(native, true, frames);
  stack.add_note("stopped by a signal");
  return stack;
} catch (const std::runtime_error&) {
  return {{}, "no answer"};
}

RankStack StackTaker::take(MayStop may_stop) const {
  const bool is_python = interpreter_ && interpreter_->is_running();
  std::optional<PythonProcess> other_python;
  std::vector<StackFrame> before;  // its frames before the thread is copied
  std::optional<ThreadCopy> thread;
  std::optional<std::vector<StackFrame>> python;
  NativeStack native;
  std::string problem;
  try {
    other_python = python_in(mpi_process());
    if (other_python) before = other_python->frames();
    thread = copy(may_stop);
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  bool has_stayed = thread && thread->state.is_blocked;
  if (is_python) python = interpreter_->ask_for_frames();
  if (other_python) {
    python = other_python->frames();
    has_stayed = std::ranges::equal(before, *python, [](const auto& one, const auto& other) {
      return one.line == other.line && one.function == other.function;
    });
  }
  const bool has_python_frames = python && !python->empty();
  if (thread && is_python) thread->state.wants_lines = !has_python_frames;
  try {
    if (thread) native = unwind(*thread);
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  if (!thread && !(is_python && has_python_frames)) native = call_site();
  if (has_python_frames) {
    RankStack stack = shown_stack(native, has_stayed, *std::move(python));
    if (other_python && native.frames.empty()) stack.add_note("no native frames: " + problem);
    return stack;
  }
  RankStack stack = native.frames.empty() ? RankStack{} : shown_stack(native);
  if (!problem.empty())
    stack.note = (stack.frames.empty() ? "no stack: " : "no outer frames: ") + problem;
  if (is_python && !python)
    stack.add_note("no Python frames, since a call keeps the interpreter's lock");
  return stack;
}

}  // namespace rankbar::detail
