#pragma once

#include <functional>
#include <memory>

#include "job/config.hpp"
#include "job/console.hpp"
#include "job/desk.hpp"
#include "job/exchange.hpp"
#include "system/launch.hpp"
#include "transport/folders.hpp"
#include "transport/transport.hpp"

namespace rankbar::detail {

/// What a way of joining has found out, and hands to the engine.
struct Setup {
  Config config;
  std::shared_ptr<Console> console;
  Launch launch;                      // with the rank and size of this Job
  std::shared_ptr<RunFolder> folder;  // if the job has a directory
  Callers callers = Callers::any_thread;
  bool any_polled = false;
  /// Whether closing can do without the other ranks, so that an exit can do it.
  bool closes_at_exit = false;
  /// Whether an exit with code 0 waits for the other ranks as `close` would.
  bool waits_at_exit = false;
  std::function<std::unique_ptr<Exchange>(Desk&)> make_exchange;
};

}  // namespace rankbar::detail
