#pragma once

// A libnvidia-ml.so.1 for tests. A program that links it gets it from dlopen too.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rankbar/api.hpp"

namespace doubles {

struct Gpu {
  std::string bus_id;
  std::function<std::optional<unsigned>()> percent_busy;
  unsigned long long bytes_used = 0;
  std::vector<std::pair<unsigned, unsigned long long>> processes = {};  // pid and bytes
};

RANKBAR_API void install_gpus(std::vector<Gpu> gpus);

}  // namespace doubles
