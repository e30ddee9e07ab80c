#pragma once

#include <chrono>
#include <thread>

/// Whether the condition came true within a minute.
template <class Condition>
bool eventually(Condition condition) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  for (auto nap = 20us; !condition(); nap = std::min(2 * nap, 5000us)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(nap);
  }
  return true;
}
