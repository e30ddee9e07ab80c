#pragma once

#include "runtime/setup.hpp"

namespace rankbar::detail {

/// For a rank that shows nothing and has no thread, so that the test decides when it runs.
inline Setup fake_setup(std::shared_ptr<Clock> clock, int rank, int ranks) {
  Setup setup;
  setup.config.display = Display::off;
  setup.console = std::make_shared<Console>("");
  setup.clock = std::move(clock);
  setup.launch.rank = rank;
  setup.launch.ranks = ranks;
  setup.has_thread = false;
  return setup;
}

}  // namespace rankbar::detail
