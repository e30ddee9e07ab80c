#pragma once

#include <unistd.h>

#include <functional>
#include <memory>

#include "inspect/interpreter.hpp"
#include "inspect/rank_stack.hpp"
#include "inspect/sampling_library.hpp"
#include "inspect/shared_page.hpp"
#include "system/child.hpp"
#include "system/process.hpp"

namespace rankbar::detail {

/// Takes the stack of the thread that has made it or, under `rankbar run`, of the program.
class StackTaker {
 public:
  /// Only on the application's thread.
  explicit StackTaker(std::shared_ptr<Interpreter> interpreter);
  explicit StackTaker(const WrappedProgram& program);

  /// May take seconds. One thread at a time.
  RankStack take(MayStop may_stop = MayStop::no) const;

 private:
  pid_t mpi_process() const;
  ThreadCopy copy(MayStop may_stop) const;
  NativeStack call_site() const;
  NativeStack unwind(const ThreadCopy& copy) const;

  std::shared_ptr<Interpreter> interpreter_;
  std::function<RankbarPage()> read_page_ = own_page;
  pid_t process_ = getpid();
  pid_t thread_ = gettid();
  std::string prefix_;
  Strings environment_{"LD_LIBRARY_PATH=" + variable("LD_LIBRARY_PATH").value_or("")};
};

}  // namespace rankbar::detail
