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

void add_by_key(detail::Key key, std::int64_t n) {
  std::shared_ptr<detail::Pass> pass;
  {
    const std::lock_guard lock(targets().mutex);
    const auto found = targets().passes.find(key);
    if (found == targets().passes.end()) return;
    pass = found->second;
  }
  detail::add(pass->tally, n);
}

template <class T>
T value_of(const xla::Buffer& buffer) {
  T value;
  std::memcpy(&value, buffer.data, sizeof value);
  return value;
}

/// The operands are the key, as two 32-bit halves, and the amount. Null is success.
void* handle_call(xla::CallFrame* frame) noexcept {
  xla::Extension* extension = frame->extension_start;
  if (extension != nullptr && extension->type == xla::metadata_extension) {
    extension->metadata->api_version = {sizeof(xla::Version), nullptr, xla::major_version,
                                        xla::minor_version};
    extension->metadata->traits = 0;
  } else if (frame->stage == xla::execute_stage && frame->args.size == 2) {
    const xla::Buffer& n = *frame->args.args[1];
    add_by_key(value_of<detail::Key>(*frame->args.args[0]),
               n.dtype == xla::int64_type ? value_of<std::int64_t>(n) : value_of<std::int32_t>(n));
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
  module.def("xla_handler", [] { return nb::capsule(reinterpret_cast<void*>(handle_call)); });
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
