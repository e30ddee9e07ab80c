#include <nanobind/stl/optional.h>

#include <cstring>
#include <map>
#include <mutex>

#include "api/access.hpp"
#include "bindings.hpp"
#include "xla_abi.hpp"

namespace rankbar::python {
namespace {

/// Compiled code identifies a bar by its name's key, which is the same in every pass and process.
struct Targets {
  std::mutex mutex;
  std::map<detail::Key, std::shared_ptr<detail::Pass>> passes;
};

Targets& targets() {
  static auto* const targets = new Targets;  // XLA's threads may outlive the static destructors
  return *targets;
}

std::shared_ptr<detail::Pass> pass_of(detail::Key key) {
  const std::lock_guard lock(targets().mutex);
  const auto found = targets().passes.find(key);
  return found == targets().passes.end() ? nullptr : found->second;
}

void add_by_key(detail::Key key, std::int64_t n) {
  if (const auto pass = pass_of(key)) detail::add(pass->tally, n);
}

template <class T>
T value_at(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// The operand is the amount, and the attribute is the key. Returns XLA's error, or null.
template <bool OnGpu>
void* handle_call(xla::CallFrame* frame) noexcept {
  xla::Extension* extension = frame->extension_start;
  if (extension != nullptr && extension->type == xla::metadata_extension) {
    extension->metadata->api_version = {sizeof(xla::Version), nullptr, xla::major_version,
                                        xla::minor_version};
    extension->metadata->traits = 0;
    return nullptr;
  }
  if (frame->stage != xla::execute_stage || frame->args.size != 1 || frame->attrs.size != 1)
    return nullptr;
  const auto key = value_at<detail::Key>(frame->attrs.attrs[0]->value);
  const xla::Buffer& n = *frame->args.buffers[0];
  const bool has_64_bits = n.dtype == xla::int64_type;
  if constexpr (OnGpu) {
    xla::StreamRequest request{sizeof request, nullptr, frame->ctx, nullptr};
    if (void* error = frame->api->get_stream(&request)) return error;
    cuda_add.load()(detail::add_on_device, pass_of(key).get(), {1, n.data, has_64_bits},
                    static_cast<CUstream_st*>(request.stream));
  } else {
    add_by_key(key, has_64_bits ? value_at<std::int64_t>(n.data) : value_at<std::int32_t>(n.data));
  }
  return nullptr;
}

}  // namespace

void follow_in_xla(const Bar& bar) {
  const auto& pass = detail::Access::pass(bar);
  // Only Python's threads change the map, and they hold the GIL.
  if (!targets().passes.contains(pass->key)) return;
  const std::lock_guard lock(targets().mutex);
  targets().passes[pass->key] = pass;
}

void bind_xla(nb::module_& module) {
  module.def("xla_handler", [](bool on_gpu) {
    if (on_gpu && cuda_add == nullptr) throw nb::import_error("rankbar.cuda is not loaded");
    return nb::capsule(reinterpret_cast<void*>(on_gpu ? handle_call<true> : handle_call<false>));
  });
  module.def("xla_add", add_by_key);
  module.def("xla_key", [](const NativeBar& bar, const nb::str& name) {
    const detail::Key key = detail::key_of(detail::NameKind::bar, text_of(name));
    if (const auto& pass = detail::Access::pass(bar.bar)) {
      const std::lock_guard lock(targets().mutex);
      targets().passes[key] = pass;
    }
    return key;
  });
}

}  // namespace rankbar::python
