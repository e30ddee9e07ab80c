#include "gpu/doubles/nvml_double.hpp"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include <cstddef>
#include <mutex>
#include <utility>

#include "measure/nvml.hpp"

// rankbar's own declarations, against NVIDIA's. The calls below check the signatures.
namespace ours = rankbar::detail::nvml;
static_assert(sizeof(ours::Result) == sizeof(nvmlReturn_t) && ours::success == NVML_SUCCESS &&
              ours::insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(sizeof(ours::Utilization) == sizeof(nvmlUtilization_t) &&
              offsetof(ours::Utilization, gpu) == offsetof(nvmlUtilization_t, gpu));
static_assert(sizeof(ours::Memory) == sizeof(nvmlMemory_v2_t) &&
              ours::Memory{}.version == nvmlMemory_v2 &&
              offsetof(ours::Memory, used) == offsetof(nvmlMemory_v2_t, used));
static_assert(sizeof(ours::Process) == sizeof(nvmlProcessInfo_v1_t) &&
              offsetof(ours::Process, pid) == offsetof(nvmlProcessInfo_v1_t, pid) &&
              offsetof(ours::Process, used_memory) ==
                  offsetof(nvmlProcessInfo_v1_t, usedGpuMemory));

namespace {

std::mutex mutex;
auto& installed = *new std::vector<doubles::Gpu>;  // rankbar's thread may outlast main()

std::vector<doubles::Gpu> gpus() {
  const std::lock_guard lock(mutex);
  return installed;
}

nvmlDevice_t handle_of(std::size_t index) { return reinterpret_cast<nvmlDevice_t>(index + 1); }
doubles::Gpu gpu_of(nvmlDevice_t device) {
  const std::vector<doubles::Gpu> all = gpus();
  const std::size_t index = reinterpret_cast<std::size_t>(device) - 1;
  return index < all.size() ? all[index] : doubles::Gpu{"", [] { return std::nullopt; }};
}

}  // namespace

void doubles::install_gpus(std::vector<Gpu> gpus) {
  const std::lock_guard lock(mutex);
  installed = std::move(gpus);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(gpus().size());
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  *device = handle_of(index);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* bus_id, nvmlDevice_t* device) {
  const std::vector<doubles::Gpu> all = gpus();
  for (std::size_t index = 0; index < all.size(); ++index) {
    *device = handle_of(index);
    if (all[index].bus_id == bus_id) return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned* count,
                                                  nvmlProcessInfo_v1_t* infos) {
  const auto processes = gpu_of(device).processes;
  const unsigned room = std::exchange(*count, static_cast<unsigned>(processes.size()));
  if (room < *count) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (const auto& [pid, bytes] : processes) *infos++ = {pid, bytes};
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  const std::optional<unsigned> percent = gpu_of(device).percent_busy();
  *utilization = {percent.value_or(0), 7};
  return percent ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  constexpr unsigned long long reserved = 500'000'000;
  constexpr unsigned long long total = 80'000'000'000;
  const unsigned long long used = gpu_of(device).bytes_used;
  *memory = {memory->version, total, reserved, total - reserved - used, used};
  return NVML_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
