#pragma once

#include <functional>
#include <memory>

#include "exchange/exchange.hpp"
#include "exchange/requests.hpp"
#include "exchange/rounds/transport.hpp"
#include "exchange/store/async_store_client.hpp"
#include "exchange/store/folders.hpp"
#include "inspect/shared_page.hpp"
#include "measure/local_state.hpp"
#include "output/console.hpp"
#include "settings/config.hpp"
#include "system/clock.hpp"
#include "system/launch.hpp"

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
  /// Under `rankbar run`: the program that this rank stands for. While that has a Job of its own,
  /// this one only publishes, and uses no other output.
  std::optional<WrappedProgram> program;
  bool has_thread = true;
  Callers callers = Callers::any_thread;
  AtExit at_exit = AtExit::fail;
  std::function<std::unique_ptr<Exchange>(LocalState&)> make_exchange;
  bool takes_requests = true;
  /// How requests reach this rank: from the `rankbar` command, and from rank 0. Either may be null.
  std::shared_ptr<RequestChannel> command_channel;
  std::shared_ptr<RequestChannel> peer_channel;
  /// How the ranks agree on a stop: by MPI messages, and through a store. Either may be null.
  std::shared_ptr<RequestChannel> stop_messages;
  std::shared_ptr<RequestChannel> stop_store;
  bool any_polled = false;  // some rank uses the transport only inside the program's calls

  AsyncStoreClient::Options client_options() const {
    return {launch.rank,        launch.ranks,      config.interval(),
            config.stall_after, expects_directory, !has_thread};
  }
  Warn warn() const {
    return
        [to = console](std::string_view topic, const std::string& text) { to->warn(topic, text); };
  }
};

}  // namespace rankbar::detail
