// Counting from a module that is opened at run time, as a Python extension or a plug-in is.

#include <benchmark/benchmark.h>

#include <rankbar/rankbar.hpp>

extern "C" RANKBAR_API void add_in_module(benchmark::State& state, const rankbar::Bar& bar) {
  for ([[maybe_unused]] const auto turn : state) bar.add();
}
