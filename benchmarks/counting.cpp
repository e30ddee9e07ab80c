// The cost of counting, over the shared library, beside a shared atomic counter.

#include <benchmark/benchmark.h>

#include <atomic>
#include <rankbar/rankbar.hpp>

namespace {

const rankbar::Job& job() {
  static const rankbar::Job joined =
      rankbar::Job::from_environment({.display = rankbar::Display::off});
  return joined;
}

void bar_add(benchmark::State& state) {
  static const rankbar::Bar bar = job().bar("add");
  for ([[maybe_unused]] const auto turn : state) bar.add();
}
BENCHMARK(bar_add)->Threads(1)->Threads(2);

void atomic_fetch_add(benchmark::State& state) {
  static std::atomic<std::int64_t> count{0};
  for ([[maybe_unused]] const auto turn : state) count.fetch_add(1, std::memory_order_relaxed);
}
BENCHMARK(atomic_fetch_add)->Threads(1)->Threads(2);

void enter_and_leave_a_phase(benchmark::State& state) {
  const rankbar::Job& joined = job();
  for ([[maybe_unused]] const auto turn : state) const rankbar::Phase phase = joined.phase("load");
}
BENCHMARK(enter_and_leave_a_phase);

}  // namespace

BENCHMARK_MAIN();
