#include "cuda/add.hpp"

#include <list>
#include <mutex>
#include <new>
#include <optional>

#include "api/access.hpp"
#include "cuda/count_kernel.hpp"
#include "cuda/shared_block.hpp"

namespace rankbar::detail {
namespace {

class CudaQueue : public DeviceQueue {
 public:
  CudaQueue(const DeviceAmount& amount, cudaStream_t stream) : amount_(amount), stream_(stream) {}

  bool capturing() override {
    guard_.emplace();  // not in the constructor: an inert bar must not initialise CUDA
    return amount_.on_device != nullptr || is_capturing(stream_);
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
    check(amount_.on_device != nullptr
              ? launch_add_from(address, amount_.on_device, amount_.has_64_bits, stream_)
              : launch_add(address, n, stream_),
          "launching the kernel");
  }

 private:
  DeviceAmount amount_;
  cudaStream_t stream_;
  std::optional<CudaStateGuard> guard_;
};

}  // namespace

void add_in_stream(Pass* pass, const DeviceAmount& amount, CUstream_st* stream) noexcept {
  CudaQueue queue(amount, stream);
  add_on_device(pass, amount.n, queue);
}

}  // namespace rankbar::detail

void rankbar::cuda::add(const Bar& bar, std::int64_t n, CUstream_st* stream) noexcept {
  detail::add_in_stream(detail::Access::pass(bar).get(), {n}, stream);
}
