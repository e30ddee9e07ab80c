#include "measure/nvml.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <vector>

#include "os/clock.hpp"
#include "os/thread.hpp"

namespace rankbar::detail::nvml {
namespace {

struct Library {
  Result (*init)() = nullptr;
  Result (*count)(unsigned*) = nullptr;
  Result (*by_index)(unsigned, Device*) = nullptr;
  Result (*by_bus_id)(const char*, Device*) = nullptr;
  Result (*processes)(Device, unsigned*, Process*) = nullptr;
  Result (*utilization)(Device, Utilization*) = nullptr;
  Result (*memory)(Device, Memory*) = nullptr;
};

constinit std::atomic<int> threads_inside{
    0};                                      // threads inside NVML; they write, the exit hook reads
constinit std::atomic<bool> exiting{false};  // set by the exit hook, read by those threads
constinit std::atomic<pid_t> loaded_by{0};   // set by the thread that loads NVML, read by all

/// NVML's own exit hooks must not tear it down while one of our threads is calling it.
void wait_for_nvml_calls() {
  exiting = true;
  if (loaded_by != getpid()) return;
  Wakeup nap;
  for (const Stopwatch waited{}; threads_inside > 0 && waited.seconds() < 0.3;) nap.sleep(0.001);
}

/// It is never unloaded or shut down, since the application may be using it too.
std::optional<Library> load() {
  loaded_by = getpid();
  void* const handle = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return std::nullopt;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    return function != nullptr;
  };
  Library library;
  find(library.processes, "nvmlDeviceGetComputeRunningProcesses");
  find(library.memory, "nvmlDeviceGetMemoryInfo_v2");  // drivers before 510 lack it
  const bool usable =
      find(library.init, "nvmlInit_v2") && find(library.count, "nvmlDeviceGetCount_v2") &&
      find(library.by_index, "nvmlDeviceGetHandleByIndex_v2") &&
      find(library.by_bus_id, "nvmlDeviceGetHandleByPciBusId_v2") &&
      find(library.utilization, "nvmlDeviceGetUtilizationRates") && library.init() == success;
  // Registered after NVML's hooks, so it runs before them.
  if (!usable || std::atexit(wait_for_nvml_calls) != 0) return std::nullopt;
  return library;
}

template <class Use>
auto with_library(Use use) -> decltype(use(Library{})) {
  // A forked child has its parent's NVML, in whatever state the fork caught it.
  if (const pid_t owner = loaded_by; owner != 0 && owner != getpid()) return {};
  struct ActiveCall {
    ActiveCall() { ++threads_inside; }
    ActiveCall(const ActiveCall&) = delete;
    ~ActiveCall() { --threads_inside; }
  } const call;
  if (exiting) return {};
  static const std::optional<Library> library = load();
  if (!library) return {};
  return use(*library);
}

/// The memory that this process holds on the device; nothing if it is not using the device.
std::optional<unsigned long long> own_memory_on(const Library& library, Device device) {
  if (library.processes == nullptr) return std::nullopt;
  unsigned count = 64;
  std::vector<Process> processes(count);
  Result result = library.processes(device, &count, processes.data());
  if (result == insufficient_size) {
    processes.resize(count *= 2);
    result = library.processes(device, &count, processes.data());
  }
  processes.resize(result == success ? count : 0);
  for (const Process& process : processes) {
    if (process.pid == static_cast<unsigned>(getpid())) return process.used_memory;
  }
  return std::nullopt;
}

}  // namespace

Device device_at(const std::string& bus_id) {
  return with_library([&](const Library& library) {
    Device device = nullptr;
    return library.by_bus_id(bus_id.c_str(), &device) == success ? device : nullptr;
  });
}

Device device_of_this_process() {
  return with_library([](const Library& library) {
    unsigned count = 0;
    Device best = nullptr;
    std::optional<unsigned long long> most;
    if (library.count(&count) != success) return best;
    for (unsigned index = 0; index < count; ++index) {
      Device device = nullptr;
      if (library.by_index(index, &device) != success) continue;
      // In a container NVML may give the host's process ids.
      if (count == 1) return device;
      if (const auto own = own_memory_on(library, device); own > most) {
        most = own;
        best = device;
      }
    }
    return best;
  });
}

GpuLoad load_of(Device device) {
  return with_library([&](const Library& library) {
    GpuLoad load;
    // A GPU that is split by MIG has no utilisation.
    if (Utilization used{}; library.utilization(device, &used) == success)
      load.busy = used.gpu / 100.0;
    if (Memory memory; library.memory != nullptr && library.memory(device, &memory) == success) {
      load.bytes_used = static_cast<double>(memory.used);
    }
    return load;
  });
}

}  // namespace rankbar::detail::nvml
