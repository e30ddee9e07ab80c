#pragma once

#include <unistd.h>

#include <functional>
#include <memory>

#include "os/child.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"
#include "preload/page_reader.hpp"
#include "preload/sampling_library.hpp"
#include "stacks/interpreter.hpp"
#include "stacks/rank_stack.hpp"

namespace rankbar::detail {

/// Takes the stack of the thread that has made it, or of a child process.
class StackTaker {
 public:
  /// Only on the application's thread.
  explicit StackTaker(std::shared_ptr<Interpreter> interpreter);
  /// `prefix` is where rankbar is installed.
  StackTaker(pid_t child, std::function<RankbarPage()> read_page, std::string prefix);

  /// May take seconds. One thread at a time.
  RankStack take(MayStop may_stop = MayStop::no) const;
  /// Of another rank on this host, which must be stopped, as by SIGSTOP.
  RankStack take_of_frozen(pid_t process) const;

 private:
  pid_t mpi_process() const;
  ThreadCopy copy(MayStop may_stop) const;
  NativeStack call_site() const;
  std::optional<PythonProcess> python_in(pid_t process) const;
  NativeStack unwind(const ThreadCopy& copy) const;

  std::shared_ptr<Interpreter> interpreter_;
  std::function<RankbarPage()> read_page_ = own_page;
  pid_t process_ = getpid();
  pid_t thread_ = thread_id();
  std::string prefix_;
  Strings environment_{"LD_LIBRARY_PATH=" + variable("LD_LIBRARY_PATH").value_or("")};
};

}  // namespace rankbar::detail
