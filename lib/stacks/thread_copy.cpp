#include "stacks/thread_copy.hpp"

#include <fcntl.h>

#include <sstream>
#include <system_error>

#include "os/clock.hpp"
#include "os/file.hpp"
#include "os/format.hpp"
#include "os/process_stat.hpp"
#include "stacks/running_thread.hpp"

namespace rankbar::detail {

#ifdef RANKBAR_CAN_UNWIND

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
    copy.state.registers[registers::stack_pointer] = words.end()[-2];
    copy.state.registers[registers::program_counter] = words.back();
    return read("syscall") == call ? std::optional(std::move(copy)) : std::nullopt;
  }

  std::optional<ThreadCopy> sample() try {
    if (!perf_error_.empty()) return std::nullopt;
    return sample_with_perf(thread_, *memory_, [this] { return copy_if_blocked(); });
  } catch (const std::system_error& error) {
    perf_error_ = error.code().message();
    return std::nullopt;
  }

  /// Whether it is worth trying again without a stop. With no perf events, the only hope is that
  /// the thread blocks. It cannot while it waits for a core, so only the time that it has run
  /// counts.
  bool may_give_a_copy(double waited, MayStop may_stop) const {
    constexpr double longest_run_without_blocking = 0.3;
    if (waited >= longest_wait_for_a_copy) return false;
    if (perf_error_.empty() || waited < longest_run_without_blocking) return true;
    return may_stop == MayStop::no && cpu_seconds() - cpu_at_start_ < longest_run_without_blocking;
  }

  std::string why_not() const {
    return perf_error_.empty()
               ? "it is running inside the kernel, or waits for a core"
               : format_text("it is running, and perf events are forbidden ({})", perf_error_);
  }

  ThreadCopy stop() const try {
    if (std::optional<ThreadCopy> copy = stop_with_ptrace(thread_, memory_))
      return *std::move(copy);
    throw std::runtime_error("it does not stop");
  } catch (const std::system_error& error) {
    throw std::runtime_error(
        format_text("{}, and ptrace is forbidden ({})", why_not(), error.code().message()));
  }

 private:
  double cpu_seconds() const { return stat_in(folder_).value_or(ProcessStat{}).cpu_ticks / 100; }

  std::string read(const char* name) const {
    return File::open(folder_ / name, O_RDONLY).read(16384);
  }

  const pid_t thread_;
  const std::filesystem::path folder_;
  const std::shared_ptr<const StackMemory> memory_;
  const double cpu_at_start_ = cpu_seconds();
  std::string perf_error_;
};

}  // namespace

ThreadCopy copy_thread(pid_t process, pid_t thread, MayStop may_stop) try {
  InspectedThread inspected(process, thread);
  std::optional<ThreadCopy> copy;
  for (const Stopwatch waited{}; inspected.may_give_a_copy(waited.seconds(), may_stop);
       Wakeup().sleep(milliseconds_between_checks / 1000.0)) {
    if ((copy = inspected.copy_if_blocked()) || (copy = inspected.sample())) break;
  }
  if (!copy && may_stop == MayStop::no)
    throw std::runtime_error(format_text("{}; {}", inspected.why_not(), advice_to_force));
  if (!copy) copy = inspected.stop();
  copy->state.process = process;
  return *std::move(copy);
} catch (const std::system_error& error) {
  if (error.code() == std::errc::no_such_file_or_directory ||
      error.code() == std::errc::no_such_process)
    throw std::runtime_error("it has ended");
  throw std::runtime_error(format_text("its memory may not be read ({})", error.code().message()));
}

#else

ThreadCopy copy_thread(pid_t /*process*/, pid_t /*thread*/, MayStop /*may_stop*/) {
  throw std::runtime_error("rankbar can unwind only on x86-64 and ARM64");
}

#endif

}  // namespace rankbar::detail
