#include <list>
#include <mutex>
#include <new>
#include <optional>

#include "api/device.hpp"
#include "cuda/count_kernel.hpp"
#include "cuda/shared_block.hpp"
#include "rankbar/cuda.hpp"

namespace rankbar::detail {
namespace {

class CudaQueue : public DeviceQueue {
 public:
  explicit CudaQueue(cudaStream_t stream) : stream_(stream) {}

  bool capturing() override {
    guard_.emplace();  // not in the constructor: an inert bar must not initialise CUDA
    return is_capturing(stream_);
  }
  int device() override { return current_device(); }
  std::string bus_id() override { return bus_id_of(current_device()); }

  DeviceWords* new_words() override {
    static std::mutex mutex;
    static auto& blocks = *new std::list<SharedBlock>;
    static std::size_t used = shared_block_bytes;
    const std::lock_guard lock(mutex);
    if (used == shared_block_bytes) {
      blocks.emplace_back();
      used = 0;
    }
    used += sizeof(DeviceWords);
    return new (&blocks.back().bytes[used - sizeof(DeviceWords)]) DeviceWords;
  }

  void enqueue_add(std::atomic<std::uint64_t>& word, std::uint64_t n) override {
    auto* const address = reinterpret_cast<unsigned long long*>(device_address_of(&word));
    check(launch_add(address, n, stream_), "launching the kernel");
  }

 private:
  cudaStream_t stream_;
  std::optional<CudaStateGuard> guard_;
};

}  // namespace
}  // namespace rankbar::detail

void rankbar::cuda::add(const Bar& bar, std::int64_t n, CUstream_st* stream) noexcept {
  detail::CudaQueue queue(stream);
  detail::add_on_device(bar, n, queue);
}
