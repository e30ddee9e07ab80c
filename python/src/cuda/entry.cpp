#include "entry.hpp"

#include <atomic>

namespace {
/// The extension module's add_on_device. Every caller writes the same value.
std::atomic<decltype(&rankbar::detail::add_on_device)> module_add_on_device;
}  // namespace

void rankbar::detail::add_on_device(const Bar& bar, std::int64_t n, DeviceQueue& queue) noexcept {
  module_add_on_device.load(std::memory_order_relaxed)(bar, n, queue);
}

void rankbar_python_cuda_add(decltype(&rankbar::detail::add_on_device) core,
                             const rankbar::Bar& bar, std::int64_t n,
                             CUstream_st* stream) noexcept {
  module_add_on_device.store(core, std::memory_order_relaxed);
  rankbar::cuda::add(bar, n, stream);
}
