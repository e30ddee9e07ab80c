#pragma once

// The engines that have not been closed. The list keeps them alive after their Job has gone, and
// ends them when the process exits.

#include <memory>
#include <vector>

namespace rankbar::detail {

class Engine;

namespace open_jobs {

void add(std::shared_ptr<Engine> engine);
void remove(const Engine& engine);
std::vector<std::shared_ptr<Engine>> all();

}  // namespace open_jobs
}  // namespace rankbar::detail
