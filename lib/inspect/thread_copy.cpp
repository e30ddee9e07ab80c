#include "inspect/thread_copy.hpp"

#include <fcntl.h>

#include <sstream>
#include <system_error>

#include "inspect/running_thread.hpp"
#include "inspect/thread_activity.hpp"
#include "system/clock.hpp"
#include "system/format.hpp"

namespace rankbar::detail {

#ifdef __x86_64__

namespace {

class InspectedThread {
 public:
  InspectedThread(pid_t process, pid_t thread)
      : thread_(thread),
        folder_(format_text("/proc/{}/task/{}", process, thread)),
        memory_(std::make_shared<StackMemory>(process)) {}

  /// Linux shows where a thread is that does not run, without waking it.
  std::optional<ThreadCopy> copy_if_blocked() const {
    const std::string call = read("syscall");
    if (call.starts_with("running")) return std::nullopt;
    std::vector<std::uint64_t> words;
    std::istringstream in(call);
    for (std::string word; in >> word;) words.push_back(std::stoull(word, nullptr, 0));
    if (words.size() < 3) return std::nullopt;
    ThreadCopy copy{{.is_blocked = true}, memory_->read(words.end()[-2])};
    copy.state.registers[ThreadCopy::stack_pointer] = words.end()[-2];
    copy.state.registers[ThreadCopy::program_counter] = words.back();
    return read("syscall") == call ? std::optional(std::move(copy)) : std::nullopt;
  }

  std::optional<ThreadCopy> copy_while_running() {
    const ThreadActivity activity = monitor_.check();
    has_yielded_ = has_yielded_ || activity == ThreadActivity::yielding;
    try {
      if (perf_error_.empty())
        return sample_with_perf(thread_, activity, *memory_, [this] { return copy_if_blocked(); });
    } catch (const std::system_error& error) {
      perf_error_ = error.code().message();
    }
    try {
      if (ptrace_error_.empty() && activity != ThreadActivity::other)
        return stop_with_ptrace(thread_, memory_);
    } catch (const std::system_error& error) {
      ptrace_error_ = error.code().message();
    }
    return std::nullopt;
  }

  /// Seconds for which it is worth trying. On a busy core, a thread that yields runs for only
  /// microseconds in a second, so a sample of it is slow to come, but does come.
  double patience() const {
    if (is_forbidden()) return 0.3;
    return has_yielded_ ? 3 * longest_wait_for_a_copy : longest_wait_for_a_copy;
  }

  std::string why_not() const {
    if (perf_error_.empty()) return "it is running inside the kernel, or waits for a core";
    return format_text("it is running, perf events are forbidden ({}), and {}", perf_error_,
                       is_forbidden() ? format_text("so is ptrace ({})", ptrace_error_)
                                      : "stopping it could cut one of its reads or writes short");
  }

 private:
  bool is_forbidden() const { return !ptrace_error_.empty(); }
  std::string read(const char* name) const {
    return File::open(folder_ / name, O_RDONLY).read(16384);
  }

  const pid_t thread_;
  const std::filesystem::path folder_;
  const std::shared_ptr<const StackMemory> memory_;
  ThreadActivityMonitor monitor_{folder_};
  bool has_yielded_ = false;
  std::string perf_error_;
  std::string ptrace_error_;
};

}  // namespace

ThreadCopy copy_thread(pid_t process, pid_t thread) try {
  InspectedThread inspected(process, thread);
  for (const Stopwatch waited{}; waited.seconds() < inspected.patience();
       Wakeup().sleep(milliseconds_between_checks / 1000.0)) {
    std::optional<ThreadCopy> copy = inspected.copy_if_blocked();
    if (!copy) copy = inspected.copy_while_running();
    if (!copy) continue;
    copy->state.process = process;
    return *std::move(copy);
  }
  throw std::runtime_error(inspected.why_not());
} catch (const std::system_error& error) {
  if (error.code() == std::errc::no_such_file_or_directory ||
      error.code() == std::errc::no_such_process)
    throw std::runtime_error("it has ended");
  throw std::runtime_error(format_text("its memory may not be read ({})", error.code().message()));
}

#else

ThreadCopy copy_thread(pid_t /*process*/, pid_t /*thread*/) {
  throw std::runtime_error("rankbar can unwind only on x86-64");
}

#endif

}  // namespace rankbar::detail
