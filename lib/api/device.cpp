#include "api/device.hpp"

#include "api/access.hpp"
#include "os/format.hpp"

namespace rankbar::detail {
namespace {

/// CUDA is never called with the registry's mutex held.
DeviceWords& words_for(const Pass& pass, DeviceQueue& queue) {
  Registry& registry = *pass.registry;
  const int device = queue.device();
  DeviceWords* words = nullptr;
  registry.with_device_tally(pass, [&](DeviceTally& tally, bool /*running*/) {
    if (const auto found = tally.words.find(device); found != tally.words.end())
      words = found->second;
  });
  if (words != nullptr) return *words;
  registry.name_gpu(queue.bus_id());
  words = queue.new_words();
  registry.with_device_tally(pass, [&](DeviceTally& tally, bool /*running*/) {
    words = tally.words.try_emplace(device, words).first->second;
  });
  return *words;
}

void enqueue_count(Pass& pass, std::uint64_t n, DeviceQueue& queue) {
  Registry& registry = *pass.registry;
  bool capturing = false;
  bool recorded = false;
  try {
    capturing = queue.capturing();
    DeviceWords& words = words_for(pass, queue);
    registry.with_device_tally(pass, [&](DeviceTally& tally, bool running) {
      recorded = running && (n > 0 || !capturing);
      if (recorded && capturing) tally.captured = true;
      if (recorded && !capturing) tally.queued += n;
    });
    if (recorded) queue.enqueue_add(capturing ? words.replayed : words.direct, n);
    if (!capturing) add(pass.tally, 0);  // like any counting call, this advances polled rounds
  } catch (const std::runtime_error& error) {
    registry.context().warn(
        "cuda", format_text("cuda::add: {}; {}", error.what(),
                            capturing ? "launches of this graph are not counted"
                                      : "counting on the host instead, ahead of the GPU"));
    if (capturing) return;
    if (!recorded) return add(pass.tally, static_cast<std::int64_t>(n));
    registry.with_device_tally(
        pass, [&](DeviceTally& tally, bool /*running*/) { tally.not_launched += n; });
  }
}

}  // namespace

void add_on_device(Pass* pass, std::int64_t n, DeviceQueue& queue) noexcept {
  if (pass == nullptr) return;
  catch_all(*pass->registry, [&] {
    if (n >= 0) return enqueue_count(*pass, static_cast<std::uint64_t>(n), queue);
    pass->registry->context().warn(
        "cuda count", format_text("cuda::add of {} is ignored; it counts 0 or more", n));
  });
}

}  // namespace rankbar::detail
