#include "rankbar/job.hpp"

#include "api/access.hpp"
#include "runtime/engine.hpp"

namespace rankbar {

using detail::Access;

Job::Job() noexcept = default;
Job::Job(Job&& other) noexcept = default;

Job& Job::operator=(Job&& other) noexcept {
  Job taken(std::move(other));
  std::swap(engine_, taken.engine_);
  return *this;
}

Job::~Job() {
  if (engine_ && !engine_->in_forked_child() && engine_->registry().is_unwinding())
    engine_->registry().fail();
}

Bar Job::bar(std::string_view name, const BarOptions& options) const noexcept {
  if (!engine_) return {};
  detail::Registry& registry = engine_->registry();
  return detail::catch_all(registry, [&] { return Access::bar(registry.open(name, options)); });
}

Phase Job::phase(std::string_view name) const noexcept {
  if (!engine_) return {};
  detail::Registry& registry = engine_->registry();
  return detail::catch_all_unguarded(registry, [&] {
    const auto index = registry.phase(name);
    return index ? Access::phase(*index) : Phase();
  });
}

Status Job::status() const {
  if (!engine_ || engine_->in_forked_child()) return {};
  return engine_->status();
}

void Job::poll() const noexcept {
  if (engine_) engine_->poll(true);
}

void Job::request_stop() const noexcept {
  if (engine_) engine_->request_stop();
}

void Job::close() noexcept { detail::Engine::end({&engine_, 1}, {detail::Ending::Cause::close}); }

}  // namespace rankbar
