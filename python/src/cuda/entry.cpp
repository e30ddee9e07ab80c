#include "entry.hpp"

#include <atomic>

namespace {
/// The extension module's add_on_device. Every caller writes the same value.
std::atomic<decltype(&rankbar::detail::add_on_device)> module_add_on_device;
}  // namespace

void rankbar::detail::add_on_device(Pass* pass, std::int64_t n, DeviceQueue& queue) noexcept {
  module_add_on_device.load(std::memory_order_relaxed)(pass, n, queue);
}

void rankbar_python_cuda_add(decltype(&rankbar::detail::add_on_device) core,
                             rankbar::detail::Pass* pass,
                             const rankbar::detail::DeviceAmount& amount,
                             CUstream_st* stream) noexcept {
  module_add_on_device.store(core, std::memory_order_relaxed);
  rankbar::detail::add_in_stream(pass, amount, stream);
}
