#pragma once

#include <functional>
#include <memory>

#include "launch/launch.hpp"
#include "link/exchange.hpp"
#include "link/link_ends.hpp"
#include "measure/local_state.hpp"
#include "os/clock.hpp"
#include "output/console.hpp"
#include "rounds/transport.hpp"
#include "runs/run_folder.hpp"
#include "runtime/watched_process.hpp"
#include "settings/config.hpp"

namespace rankbar::detail {

/// What becomes of a Job that is still open when its process exits.
enum class AtExit {
  fail,           // closing needs the other ranks, and the exit must not wait for them
  close,          // it closes, and waits for no other rank
  close_and_wait  // after exit code 0 it waits for the other ranks as `close` would
};

/// What a way of joining has found out, and hands to the engine.
struct Setup {
  Config config;
  std::shared_ptr<Console> console;
  std::shared_ptr<Clock> clock;       // started when the ranks have joined
  Launch launch;                      // with the rank and size of this Job
  std::shared_ptr<RunFolder> folder;  // if the job has a directory
  bool expects_directory = false;     // so a failure to use it is worth a warning
  /// Whether the job says nothing unless some rank opens a bar.
  bool quiet_without_bars = false;
  std::optional<WatchedProcess> watched;  // unless it is this one
  bool has_thread = true;
  Callers callers = Callers::any_thread;
  AtExit at_exit = AtExit::fail;
  std::function<std::unique_ptr<Exchange>(LocalState&)> make_exchange;
  bool takes_requests = true;
  bool has_handshake = false;  // so it is known that all ranks use rankbar, and have started
  LinkEnds link;

  /// Sets `link`. It needs the launch and the clock.
  void open_link(bool is_on_one_host) {
    if (launch.rank != 0) {
      link.client = std::make_shared<LinkClient>(
          clock, LinkClient::Options{launch.rank, launch.ranks, has_thread});
      return;
    }
    link.server = std::make_shared<LinkServer>(
        clock, LinkServer::Options{launch.ranks, is_on_one_host, config.ports, has_thread});
    if (!is_on_one_host && config.ports && link.server->invitation().addresses.size() < 2)
      console->warn("link",
                    "no port of RANKBAR_PORTS is free, so ranks on other hosts cannot reach rank "
                    "0; give a wider range");
    if (has_thread) link.server->start_thread();
  }
  Warn warn() const {
    return
        [to = console](std::string_view topic, const std::string& text) { to->warn(topic, text); };
  }
};

}  // namespace rankbar::detail
