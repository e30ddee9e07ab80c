#include "join/join.hpp"

#include <fmt/format.h>

#include "api/access.hpp"
#include "exchange/allreduce/allreduce_exchange.hpp"
#include "exchange/store/directory_store.hpp"
#include "exchange/stream/stream_exchange.hpp"
#include "join/handshake.hpp"
#include "output/publishing.hpp"
#include "record/packing.hpp"
#include "runtime/engine.hpp"
#include "runtime/open_jobs.hpp"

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
std::optional<RankLocations> agree(Collectives& transport, Setup& setup) {
  auto agreement = run_handshake(transport, setup.config, *setup.console);
  if (!agreement) return std::nullopt;
  setup.launch = read_launch(variable);
  setup.launch.rank = transport.rank();
  setup.launch.ranks = transport.size();
  setup.callers = transport.callers();
  setup.any_polled = agreement->any_polled;
  setup.has_thread = agreement->has_thread;
  agree_on_folder(transport, setup);
  return std::move(agreement->locations);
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
  } catch (const PeerAbandoned&) {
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
    auto locations = agree(*transport, setup);
    if (!locations) return nullptr;
    setup.make_exchange = [&](LocalState& local) {
      local.locations = std::move(*locations);
      std::unique_ptr<AsyncStoreClient> client;
      if (setup.any_polled && setup.folder && setup.launch.ranks > 1) {
        client = std::make_unique<AsyncStoreClient>(
            std::make_unique<DirectoryStore>(setup.folder, fallback_suffix), setup.console,
            setup.client_options());
      }
      return std::make_unique<AllreduceExchange>(std::move(transport), std::move(client), local,
                                                 setup.config.interval, setup.any_polled);
    };
    return Engine::start(setup);
  };
  return join_with(settings, start, [&] {
    if (transport) transport->abandon();
  });
}

Job join_on_stream(const MakeStreamTransport& make, const Settings& settings) {
  std::shared_ptr<StreamTransport> transport;
  const auto start = [&](Setup& setup) -> std::shared_ptr<Engine> {
    const double timeout = std::max(peer_timeout(setup.config), 5.0);
    transport = make(timeout);
    if (!transport) return nullptr;
    if (transport->size() > most_packed_ranks) {
      throw std::runtime_error(fmt::format("the job has over {} ranks", most_packed_ranks));
    }
    auto locations = agree(*transport, setup);
    if (!locations) {
      transport->release();
      return nullptr;
    }
    // The first exchange loads kernels and connects peers, both of which wait.
    transport->enqueue(transport->own_stream(), {});
    wait_until_idle(*transport, timeout);
    setup.make_exchange = [&](LocalState& local) {
      local.locations = std::move(*locations);
      return std::make_unique<StreamExchange>(transport, local, setup.config, setup.console);
    };
    auto engine = Engine::start(setup);
    engine->registry().name_gpu(transport->bus_id());
    return engine;
  };
  return join_with(settings, start, [&] {
    if (transport) give_up_on(transport);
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
