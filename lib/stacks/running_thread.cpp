#include "stacks/running_thread.hpp"

#include <elf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <system_error>

#include "os/child.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/worker.hpp"
#include "record/bytes.hpp"

namespace rankbar::detail {

StackMemory::StackMemory(pid_t process)
    : mappings_(mappings_of(process)),
      file_(File::open(format_text("/proc/{}/mem", process), O_RDONLY)) {}

std::size_t StackMemory::size_from(std::uint64_t address) const {
  const Mapping* mapping = mapping_at(mappings_, address);
  return mapping != nullptr ? std::min<std::size_t>(mapping->end - address, most_bytes) : 0;
}

std::size_t StackMemory::read(std::uint64_t address, char* into) const {
  const long got = syscall(SYS_pread64, file_.descriptor(), into, size_from(address), address);
  return static_cast<std::size_t>(std::max(0L, got));
}

std::string StackMemory::read(std::uint64_t address) const {
  std::string bytes(size_from(address), '\0');
  bytes.resize(read(address, bytes.data()));
  return bytes;
}

#ifdef RANKBAR_CAN_UNWIND

namespace {

constexpr double longest_wait_for_a_sample = 0.25;

#ifdef __x86_64__

constexpr std::uint64_t sampled_registers = 0xFF01FF;

/// For each sampled register, in Linux's order.
constexpr std::size_t number_in_dwarf(std::size_t index) {
  constexpr std::array<std::size_t, 9> first{0, 3, 2, 1, 4, 5, 6, 7, 16};
  return index < first.size() ? first[index] : index - 1;
}

registers::Values values_of(const user_regs_struct& r) {
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

#else

constexpr std::uint64_t sampled_registers = 0x1'FFFF'FFFF;

constexpr std::size_t number_in_dwarf(std::size_t index) { return index; }

registers::Values values_of(const user_regs_struct& r) {
  registers::Values values{};
  std::ranges::copy(r.regs, values.begin());
  values[registers::stack_pointer] = r.sp;
  values[registers::program_counter] = r.pc;
  return values;
}

#endif

/// Linux copies at most 64 KiB of the stack.
std::optional<ThreadCopy> one_perf_sample(pid_t thread, const CopyIfBlocked& copy_if_blocked) {
  const auto page = static_cast<std::size_t>(getpagesize());  // up to 64 KiB
  const std::size_t buffer_bytes = page + (std::size_t{128} << 10);
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = PERF_TYPE_SOFTWARE;
  event.config = PERF_COUNT_SW_CPU_CLOCK;
  // In nanoseconds of the thread's own time. A tick of this timer that finds it in the kernel gives
  // no sample, so a thread that yields needs many.
  event.sample_period = 10'000;
  event.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  event.sample_regs_user = sampled_registers;
  event.sample_stack_user = 65'000;
  event.wakeup_events = 1;
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  const File file(
      static_cast<int>(syscall(SYS_perf_event_open, &event, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  void* mapped =
      file ? mmap(nullptr, buffer_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0)
           : MAP_FAILED;
  if (mapped == MAP_FAILED) throw std::system_error(errno, std::generic_category());
  const std::shared_ptr<char> buffer(static_cast<char*>(mapped),
                                     [=](char* start) { munmap(start, buffer_bytes); });

  ioctl(file.descriptor(), PERF_EVENT_IOC_REFRESH, 1);  // for one sample
  pollfd readable{file.descriptor(), POLLIN, 0};
  // A thread that has only woken to sleep again is best described by where it sleeps.
  for (const Stopwatch waited{};
       readable.revents == 0 && waited.seconds() < longest_wait_for_a_sample;) {
    poll(&readable, 1, milliseconds_between_checks);
    if (std::optional<ThreadCopy> blocked = copy_if_blocked()) return blocked;
  }
  auto& control = *static_cast<perf_event_mmap_page*>(mapped);
  ByteReader in{{buffer.get() + page, __atomic_load_n(&control.data_head, __ATOMIC_ACQUIRE)}};
  if (in.rest.empty() || in.take<perf_event_header>().type != PERF_RECORD_SAMPLE ||
      in.take<std::uint64_t>() != PERF_SAMPLE_REGS_ABI_64) {
    return std::nullopt;
  }
  ThreadCopy copy;
  for (std::size_t i = 0; i < copy.state.registers.size(); ++i)
    copy.state.registers[number_in_dwarf(i)] = in.take<std::uint64_t>();
  copy.stack = in.take_text<std::uint64_t>();
  copy.stack.resize(in.take<std::uint64_t>());
  return copy;
}

/// Runs in a process of its own, since no thread may trace another of its process.
struct Tracer {
  Tracer(pid_t id, std::shared_ptr<const StackMemory> its_memory)
      : thread(id), memory(std::move(its_memory)) {}

  static int run(void* self) {
    static_cast<Tracer*>(self)->copy_while_stopped();
    return 0;
  }

  /// Linux lets the thread go on when this process ends.
  void copy_while_stopped() {
    // With WNOWAIT, a signal that the thread was about to take still reaches it.
    siginfo_t stop{};
    user_regs_struct given{};
    iovec room{&given, sizeof given};
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 ||
        syscall(SYS_waitid, P_ALL, 0, &stop, WSTOPPED | WNOWAIT | __WALL, nullptr) != 0 ||
        ptrace(PTRACE_GETREGSET, thread, std::uintptr_t{NT_PRSTATUS}, &room) != 0) {
      error = errno;
      return;
    }
    values = values_of(given);
    stack_bytes = memory->read(values[registers::stack_pointer], stack->data());
  }

  using Stack = std::array<char, StackMemory::most_bytes>;
  const pid_t thread;
  const std::shared_ptr<const StackMemory> memory;
  const std::unique_ptr<Stack> stack = std::make_unique_for_overwrite<Stack>();
  registers::Values values{};
  std::atomic<std::size_t> stack_bytes{0};  // set once the registers and the stack are copied
  std::atomic<int> error{0};
};

}  // namespace

std::optional<ThreadCopy> sample_with_perf(pid_t thread, const StackMemory& memory,
                                           const CopyIfBlocked& copy_if_blocked) {
  const auto end_of = [](const ThreadCopy& copy) {
    return copy.state.registers[registers::stack_pointer] + copy.stack.size();
  };
  std::optional<ThreadCopy> copy = one_perf_sample(thread, copy_if_blocked);
  if (!copy || memory.size_from(end_of(*copy) - 1) <= 1) return copy;
  // The rest is read before and after a second sample. A word that has changed is left as zero.
  const std::uint64_t start = copy->state.registers[registers::stack_pointer];
  const std::string before = memory.read(start);
  copy = one_perf_sample(thread, copy_if_blocked);
  const std::string after = memory.read(start);
  if (!copy || end_of(*copy) < start) return copy;
  for (std::size_t at = end_of(*copy) - start; at + 8 <= std::min(before.size(), after.size());
       at += 8)
    copy->stack +=
        before.compare(at, 8, after, at, 8) == 0 ? before.substr(at, 8) : std::string(8, '\0');
  return copy;
}

std::optional<ThreadCopy> stop_with_ptrace(pid_t thread,
                                           std::shared_ptr<const StackMemory> memory) {
  const auto tracer = std::make_shared<Tracer>(thread, std::move(memory));
  // A thread that waits for a file server may never stop.
  Worker worker(Worker::Runs::only_on_a_thread);
  worker.post([tracer] {
    try {
      run_in_hidden_process(Tracer::run, tracer.get(), CLONE_FILES);
    } catch (const std::system_error& error) {
      tracer->error = error.code().value();
    }
  });
  worker.drain(longest_wait_for_a_copy);
  if (tracer->error != 0) throw std::system_error(tracer->error, std::generic_category());
  if (tracer->stack_bytes == 0) return std::nullopt;
  return ThreadCopy{{.registers = tracer->values}, {tracer->stack->data(), tracer->stack_bytes}};
}

#endif

}  // namespace rankbar::detail
