#pragma once

#include <functional>
#include <memory>

#include "exchange/exchange.hpp"
#include "exchange/rounds/transport.hpp"
#include "exchange/store/async_store_client.hpp"
#include "exchange/store/folders.hpp"
#include "measure/local_state.hpp"
#include "output/console.hpp"
#include "settings/config.hpp"
#include "system/launch.hpp"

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
  std::function<std::unique_ptr<Exchange>(LocalState&)> make_exchange;

  AsyncStoreClient::Options client_options() const {
    return {launch.rank, launch.ranks, config.interval, config.stall_after, publishes, !has_thread};
  }
};

}  // namespace rankbar::detail
