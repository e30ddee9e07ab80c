#include "runtime/join_collective.hpp"

#include "os/format.hpp"
#include "os/thread_state.hpp"
#include "record/packing.hpp"
#include "rounds/allreduce_exchange.hpp"
#include "rounds/stream/stream_exchange.hpp"
#include "runs/publishing.hpp"
#include "runtime/engine.hpp"
#include "runtime/handshake.hpp"

namespace rankbar::detail {

namespace {

/// Collective. Only rank 0 writes there, and rank 1 while it stands in.
void agree_on_folder(Collectives& transport, Setup& setup) {
  const auto job = job_folder_of(setup.config, setup.launch);
  setup.expects_directory = expects_directory(setup.config, setup.launch);
  const std::string path =
      text_of_rank_0(transport, job ? *job / run_name_for(setup.launch, fresh_run_name()) : "");
  if (!path.empty()) setup.folder = std::make_shared<RunFolder>(path);
}

/// Collective. A host's name does not tell: containers may share it, and not their network.
bool share_a_network_namespace(Collectives& transport) {
  const Key own = key_of({}, network_namespace_id());
  std::array<std::uint64_t, 2> extremes{own, ~own};
  transport.all_max(extremes);
  return extremes[0] == ~extremes[1];
}

/// Collective.
void connect_link(Collectives& transport, Setup& setup) {
  if (setup.launch.ranks == 1) return;
  setup.open_link(share_a_network_namespace(transport));
  const LinkEnds& link = setup.link;
  const std::string invitation =
      text_of_rank_0(transport, link.server ? encode(link.server->invitation()) : "");
  if (link.client) link.client->offer(decode_invitation(invitation));
}

/// Collective. Completes the setup but for its exchange; nothing if the job is to go without.
std::optional<Agreement> agree(Collectives& transport, Setup& setup) {
  auto agreement = run_handshake(transport, setup.config, *setup.console);
  if (!agreement) return std::nullopt;
  setup.launch = read_launch(variable);
  setup.launch.rank = transport.rank();
  setup.launch.ranks = transport.size();
  setup.callers = transport.callers();
  setup.has_thread = agreement->has_thread;
  setup.has_handshake = true;
  agree_on_folder(transport, setup);
  return agreement;
}

/// `start` gives the engine, or null. A fault in it is a warning, after which `abandon` is called.
template <class Start, class Abandon>
std::shared_ptr<Engine> join_with(const Settings& settings, Start start, Abandon abandon) {
  const ThreadStateGuard guard;
  Setup setup;
  setup.config = configure(settings, variable);
  setup.console = std::make_shared<Console>(setup.config.name);
  try {
    if (auto engine = start(setup)) return engine;
  } catch (const PeerAbandoned&) {
    abandon();
  } catch (const std::exception& error) {
    setup.console->warn("join",
                        format_text("{}; reporting is off, and the job goes on", error.what()));
    abandon();
  }
  setup.link.close();
  setup.console->worker().drain(1);
  return nullptr;
}

}  // namespace

std::shared_ptr<Engine> start_on_rounds(std::unique_ptr<Transport> transport,
                                        const Settings& settings) {
  const auto start = [&](Setup& setup) -> std::shared_ptr<Engine> {
    auto agreement = agree(*transport, setup);
    if (!agreement) return nullptr;
    setup.clock = std::make_shared<Clock>();
    connect_link(*transport, setup);
    setup.make_exchange = [&](LocalState& local) {
      local.locations = std::move(agreement->locations);
      return std::make_unique<AllreduceExchange>(
          std::move(transport), local,
          AllreduceExchange::Options{setup.config.interval(), setup.config.longest_interval(),
                                     agreement->any_polled, setup.link});
    };
    return Engine::start(setup);
  };
  return join_with(settings, start, [&] {
    if (transport) transport->abandon();
  });
}

std::shared_ptr<Engine> start_on_stream(const MakeStreamTransport& make, const Settings& settings) {
  std::shared_ptr<StreamTransport> transport;
  const auto start = [&](Setup& setup) -> std::shared_ptr<Engine> {
    const double timeout = std::max(peer_timeout(setup.config), 5.0);
    transport = make(timeout);
    if (!transport) return nullptr;
    if (transport->size() > most_packed_ranks) {
      throw std::runtime_error(format_text("the job has over {} ranks", most_packed_ranks));
    }
    auto agreement = agree(*transport, setup);
    if (!agreement) {
      transport->release();
      return nullptr;
    }
    // The first exchange loads kernels and connects peers, both of which wait.
    transport->enqueue(transport->own_stream(), {});
    wait_until_idle(*transport, timeout);
    setup.clock = std::make_shared<Clock>();
    connect_link(*transport, setup);
    setup.make_exchange = [&](LocalState& local) {
      local.locations = std::move(agreement->locations);
      return std::make_unique<StreamExchange>(transport, local, setup.config, setup.warn(),
                                              setup.link);
    };
    auto engine = Engine::start(setup);
    engine->registry().name_gpu(transport->bus_id());
    return engine;
  };
  return join_with(settings, start, [&] {
    if (transport) give_up_on(transport);
  });
}

}  // namespace rankbar::detail
