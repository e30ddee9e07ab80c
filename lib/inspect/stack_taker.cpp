#include "inspect/stack_taker.hpp"

#include <sys/stat.h>

#include <system_error>

#include "system/format.hpp"
#include "system/launcher.hpp"
#include "system/mappings.hpp"

namespace rankbar::detail {
namespace {

/// It is in lib/rankbar, in a folder above the file that holds this code.
std::filesystem::path find_unwinder() {
  const std::vector<Mapping> mappings = mappings_of(getpid());
  const Mapping* own = mapping_at(mappings, reinterpret_cast<std::uintptr_t>(&find_unwinder));
  std::filesystem::path folder = own != nullptr ? own->file : "";
  struct stat code {};
  stat(folder.c_str(), &code);
  for (int level = 0; level < 5 && folder.has_relative_path(); ++level) {
    folder = folder.parent_path();
    std::filesystem::path path = folder / "lib/rankbar/rankbar-unwind";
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

StackTaker::StackTaker(const WrappedProgram& program)
    : read_page_(program.read_page), process_(program.pid), thread_(program.pid) {}

ThreadCopy StackTaker::copy() const {
  // The program may be a script that has started the real one.
  const pid_t mpi_process = read_page_ ? read_page_().mpi_process : 0;
  if (mpi_process < 0)
    throw std::runtime_error("the program is a launcher, whose ranks rankbar does not see");
  if (mpi_process > 0 && descends_from(mpi_process, getpid()))
    return copy_thread(mpi_process, mpi_process);
  const bool has_ended =
      access(format_text("/proc/{}/task/{}", process_, thread_).c_str(), F_OK) != 0;
  return copy_thread(process_, has_ended ? process_ : thread_);
}

NativeStack StackTaker::unwind(const ThreadCopy& copy) const {
  constexpr double timeout = 20;
  const File input(memfd_create("rankbar-stack", MFD_CLOEXEC));
  input.write(encode(copy));
  lseek(input.descriptor(), 0, SEEK_SET);
  const auto output = output_of({find_unwinder()}, environment_, timeout, input);
  if (!output) throw std::runtime_error("reading the program's symbols takes too long");
  return decode_native_stack(*output);
}

RankStack StackTaker::take() const {
  const bool is_python = interpreter_ && interpreter_->is_running();
  std::optional<ThreadCopy> thread;
  std::optional<std::vector<StackFrame>> python;
  NativeStack native;
  std::string problem;
  try {
    thread = copy();
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  if (is_python) python = interpreter_->ask_for_frames();
  const bool has_python_frames = python && !python->empty();
  if (thread) thread->state.wants_lines = !has_python_frames;
  try {
    if (thread) native = unwind(*thread);
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  if (has_python_frames)
    return shown_stack(native, thread && thread->state.is_blocked, *std::move(python));
  RankStack stack = problem.empty() ? shown_stack(native) : RankStack{{}, "no stack: " + problem};
  if (is_python && !python)
    stack.add_note("no Python frames, since a call keeps the interpreter's lock");
  return stack;
}

}  // namespace rankbar::detail
