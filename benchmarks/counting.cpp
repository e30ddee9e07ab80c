// The cost of counting, over the shared library, beside its peers.

#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <atomic>
#include <fstream>
#include <limits>
#include <rankbar/rankbar.hpp>

#if __has_include(<indicators/progress_bar.hpp>)
#include <indicators/progress_bar.hpp>
#endif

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

void bar_add_in_module(benchmark::State& state) {
  void* const module = dlopen(LOADED_MODULE, RTLD_NOW);
  if (module == nullptr) return state.SkipWithError("cannot open " LOADED_MODULE);
  using Add = void (*)(benchmark::State&, const rankbar::Bar&);
  reinterpret_cast<Add>(dlsym(module, "add_in_module"))(state, job().bar("module"));
}
BENCHMARK(bar_add_in_module);

#if __has_include(<indicators/progress_bar.hpp>)
void indicators_tick(benchmark::State& state) {
  std::ofstream nowhere("/dev/null");
  indicators::ProgressBar bar(indicators::option::Stream{nowhere},
                              indicators::option::MaxProgress{std::numeric_limits<int>::max()});
  for ([[maybe_unused]] const auto turn : state) bar.tick();
}
BENCHMARK(indicators_tick);
#endif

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

void should_stop(benchmark::State& state) {
  const rankbar::Bar bar = job().bar("stop", {.work = rankbar::Work::lockstep});
  for ([[maybe_unused]] const auto turn : state) benchmark::DoNotOptimize(bar.should_stop());
}
BENCHMARK(should_stop);

}  // namespace

BENCHMARK_MAIN();
