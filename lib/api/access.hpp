#pragma once

#include "count/pass.hpp"
#include "count/phases.hpp"
#include "count/registry.hpp"
#include "os/thread_state.hpp"
#include "rankbar/job.hpp"

namespace rankbar::detail {

/// Makes the public handles and looks into them, which users cannot.
struct Access {
  static Job job(std::shared_ptr<Engine> engine) {
    Job job;
    job.engine_ = std::move(engine);
    return job;
  }

  /// Null for a Job that does nothing.
  static const std::shared_ptr<Engine>& engine(const Job& job) { return job.engine_; }
  static const std::shared_ptr<Pass>& pass(const Bar& bar) { return bar.pass_; }

  static Bar bar(std::shared_ptr<Pass> pass) {
    Bar bar;
    if (pass) bar.cells_ = &pass->tally;
    bar.pass_ = std::move(pass);
    return bar;
  }

  static Counter counter(Metric metric) {
    Counter counter;
    counter.cells_ = std::move(metric.tally);
    return counter;
  }

  /// Null for a counter that counts nothing.
  static Tally* tally(const Counter& counter) { return static_cast<Tally*>(counter.cells_.get()); }

  static Gauge gauge(Metric metric) {
    Gauge gauge;
    gauge.value_ = std::move(metric.value);
    return gauge;
  }

  static Phase phase(std::uint32_t index) {
    Phase phase;
    phase.cell_ = phases::claim();
    if (phase.cell_ != nullptr) phase.outer_ = phase.cell_->load(std::memory_order_relaxed);
    phase.change_to(index);
    return phase;
  }
};

/// Runs a public call's body. In a forked child it does nothing, and a fault is only a warning.
/// This form is for the frequent calls that use no floating point and make no system call.
template <class Body>
auto catch_all_unguarded(Registry& registry, Body body) noexcept -> decltype(body()) {
  try {
    if (!registry.context().in_forked_child()) return body();
  } catch (const std::exception& error) {
    registry.context().warn("fault", error.what());
  }
  return decltype(body())();
}

template <class Body>
auto catch_all(Registry& registry, Body body) noexcept -> decltype(body()) {
  const ThreadStateGuard guard;
  return catch_all_unguarded(registry, body);
}

/// Bar::should_stop. An `Unlock` lives while the call may wait, so Python can release its lock.
template <class Unlock>
bool should_stop(const Bar& bar) noexcept {
  Pass* pass = Access::pass(bar).get();
  if (pass == nullptr) return false;
  Registry& registry = *pass->registry;
  const StopFlags::Call call =
      registry.stop_flags().begin_call(pass->base_sample.work == Work::lockstep);
  if (!call.needs_work && pass->asks_to_stop.load(std::memory_order_relaxed)) return false;
  [[maybe_unused]] const Unlock unlock;
  return catch_all(registry, [&] { return registry.should_stop(*pass, call); });
}

}  // namespace rankbar::detail
