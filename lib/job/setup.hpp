#pragma once

#include <functional>
#include <memory>

#include "job/config.hpp"
#include "job/console.hpp"
#include "job/courier.hpp"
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
  /// Whether other shells are to see the job there.
  bool publishes = false;
  /// Whether the job says nothing unless some rank opens a bar.
  bool quiet_without_bars = false;
  bool has_thread = true;
  Callers callers = Callers::any_thread;
  bool any_polled = false;
  /// Whether closing can do without the other ranks, so that an exit can do it.
  bool closes_at_exit = false;
  /// Whether an exit with code 0 waits for the other ranks as `close` would.
  bool waits_at_exit = false;
  std::function<std::unique_ptr<Exchange>(Desk&)> make_exchange;

  Courier::Options courier_options() const {
    return {launch.rank, launch.ranks, config.interval, config.stall_after, publishes, !has_thread};
  }
};

}  // namespace rankbar::detail
