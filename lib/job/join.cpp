#include "job/join.hpp"

#include <fmt/format.h>

#include "job/access.hpp"
#include "job/engine.hpp"
#include "job/handshake.hpp"
#include "job/open_jobs.hpp"
#include "job/publishing.hpp"
#include "job/relay_exchange.hpp"
#include "job/round_exchange.hpp"
#include "record/packing.hpp"
#include "transport/directory.hpp"

namespace rankbar::detail {
namespace {

/// Collective. A polled job needs a folder even unasked: its rounds stand still whenever it hangs.
void agree_on_folder(Collectives& transport, Setup& setup) {
  const auto job = job_folder_of(setup.config, setup.launch);
  std::array<std::uint64_t, 1> publishes{wants_publishing(setup.config, setup.launch) ? 1U : 0U};
  transport.broadcast(std::as_writable_bytes(std::span(publishes)));
  setup.publishes = publishes[0] != 0;
  const bool wanted = job && (setup.publishes || (setup.any_polled && setup.launch.ranks > 1));
  const std::string path = text_of_rank_0(transport, wanted ? *job / fresh_run_name() : "");
  if (!path.empty()) setup.folder = std::make_shared<RunFolder>(path);
}

/// Collective. Completes the setup but for its exchange; nothing if the job is to go without.
std::optional<Roster> agree(Collectives& transport, Setup& setup) {
  auto agreement = shake_hands(transport, setup.config, *setup.console);
  if (!agreement) return std::nullopt;
  setup.launch = read_launch(variable);
  setup.launch.rank = transport.rank();
  setup.launch.ranks = transport.size();
  setup.callers = transport.callers();
  setup.any_polled = agreement->any_polled;
  setup.has_thread = agreement->has_thread;
  agree_on_folder(transport, setup);
  return std::move(agreement->roster);
}

/// `start` gives the engine, or null. A fault in it is a warning, after which `abandon` is called.
template <class Start, class Abandon>
Job join_with(const Settings& settings, Start start, Abandon abandon) {
  const ThreadStateGuard guard;
  Setup setup;
  setup.config = configure(settings, variable);
  setup.console = std::make_shared<Console>(setup.config.name);
  try {
    if (auto engine = start(setup)) return Access::job(std::move(engine));
  } catch (const Dismissed&) {
    abandon();
  } catch (const std::exception& error) {
    setup.console->warn("join",
                        fmt::format("{}; reporting is off, and the job goes on", error.what()));
    abandon();
  }
  setup.console->worker().drain(1);
  return {};
}

}  // namespace

Job join(std::unique_ptr<Transport> transport, const Settings& settings) {
  const auto start = [&](Setup& setup) -> std::shared_ptr<Engine> {
    auto roster = agree(*transport, setup);
    if (!roster) return nullptr;
    setup.make_exchange = [&](Desk& desk) {
      desk.roster = std::move(*roster);
      std::unique_ptr<Courier> courier;
      if (setup.any_polled && setup.folder && setup.launch.ranks > 1) {
        courier =
            std::make_unique<Courier>(std::make_unique<Directory>(setup.folder, supplement_suffix),
                                      setup.console, setup.courier_options());
      }
      return std::make_unique<RoundExchange>(std::move(transport), std::move(courier), desk,
                                             setup.config.interval, setup.any_polled);
    };
    return Engine::start(setup);
  };
  return join_with(settings, start, [&] {
    if (transport) transport->abandon();
  });
}

Job join_relay(const MakeRelay& make, const Settings& settings) {
  std::shared_ptr<Relay> relay;
  const auto start = [&](Setup& setup) -> std::shared_ptr<Engine> {
    const double patience = std::max(patience_with_peers(setup.config), 5.0);
    relay = make(patience);
    if (!relay) return nullptr;
    if (relay->size() > most_packed_ranks) {
      throw std::runtime_error(fmt::format("the job has over {} ranks", most_packed_ranks));
    }
    auto roster = agree(*relay, setup);
    if (!roster) {
      relay->release();
      return nullptr;
    }
    // The first exchange loads kernels and connects peers, both of which wait.
    relay->enqueue(relay->own_stream(), {});
    wait_until_idle(*relay, patience);
    setup.make_exchange = [&](Desk& desk) {
      desk.roster = std::move(*roster);
      return std::make_unique<RelayExchange>(relay, desk, setup.config, setup.console);
    };
    auto engine = Engine::start(setup);
    engine->registry().name_gpu(relay->bus_id());
    return engine;
  };
  return join_with(settings, start, [&] {
    if (relay) give_up_on(relay);
  });
}

void application_step(const Job& job, Stream stream) noexcept {
  const auto& engine = Access::engine(job);
  if (!engine || engine->in_forked_child()) return;
  const ThreadStateGuard guard;
  engine->exchange().application_step(stream);
}

void close_open_jobs() noexcept {
  std::vector<std::shared_ptr<Engine>> engines = open_jobs::all();
  std::erase_if(engines, [](const auto& engine) { return engine->closes_at_exit(); });
  Engine::close(engines, Engine::Until::over);
}

}  // namespace rankbar::detail
