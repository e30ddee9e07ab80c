#include "join/join.hpp"

#include "api/access.hpp"
#include "exchange/allreduce/allreduce_exchange.hpp"
#include "exchange/store/directory_channel.hpp"
#include "exchange/store/directory_store.hpp"
#include "exchange/stream/stream_exchange.hpp"
#include "join/handshake.hpp"
#include "output/publishing.hpp"
#include "record/packing.hpp"
#include "runtime/engine.hpp"
#include "runtime/open_jobs.hpp"
#include "system/format.hpp"

namespace rankbar::detail {
namespace {

/// Collective. A job whose transport stands still whenever it hangs also agrees on a stop there.
void agree_on_folder(Collectives& transport, Setup& setup, bool hangs_with_the_job) {
  const auto job = job_folder_of(setup.config, setup.launch);
  setup.expects_directory = expects_directory(setup.config, setup.launch);
  const std::string path =
      text_of_rank_0(transport, job ? *job / run_name_for(setup.launch, fresh_run_name()) : "");
  if (path.empty()) return;
  setup.folder = std::make_shared<RunFolder>(path);
  setup.command_channel = std::make_shared<DirectoryChannel>(setup.folder);
  if (hangs_with_the_job)
    setup.stop_store = std::make_shared<DirectoryChannel>(setup.folder, Topic::stop);
}

/// Collective. Completes the setup but for its exchange; nothing if the job is to go without.
std::optional<Agreement> agree(Collectives& transport, Setup& setup, bool is_on_a_stream) {
  auto agreement = run_handshake(transport, setup.config, *setup.console);
  if (!agreement) return std::nullopt;
  setup.launch = read_launch(variable);
  setup.launch.rank = transport.rank();
  setup.launch.ranks = transport.size();
  setup.callers = transport.callers();
  setup.has_thread = agreement->has_thread;
  setup.any_polled = agreement->any_polled && !is_on_a_stream;
  agree_on_folder(transport, setup, agreement->any_polled || is_on_a_stream);
  return agreement;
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
                        format_text("{}; reporting is off, and the job goes on", error.what()));
    abandon();
  }
  setup.console->worker().drain(1);
  return {};
}

}  // namespace

Job join(std::unique_ptr<Transport> transport, const Settings& settings) {
  const auto start = [&](Setup& setup) -> std::shared_ptr<Engine> {
    auto agreement = agree(*transport, setup, false);
    if (!agreement) return nullptr;
    AllreduceExchange::Options options{setup.config.interval(), setup.config.longest_interval(),
                                       agreement->any_polled};
    if (options.any_polled && setup.folder && setup.launch.ranks > 1) {
      options.fallback = std::make_unique<AsyncStoreClient>(
          std::make_shared<DirectoryStore>(setup.folder, fallback_suffix), setup.warn(),
          setup.client_options());
    }
    setup.peer_channel = options.channels.emplace_back(std::make_shared<MessageChannel>());
    setup.stop_messages =
        options.channels.emplace_back(std::make_shared<MessageChannel>(Topic::stop));
    setup.make_exchange = [&](LocalState& local) {
      local.locations = std::move(agreement->locations);
      return std::make_unique<AllreduceExchange>(std::move(transport), local, std::move(options));
    };
    setup.clock = std::make_shared<Clock>();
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
      throw std::runtime_error(format_text("the job has over {} ranks", most_packed_ranks));
    }
    auto agreement = agree(*transport, setup, true);
    if (!agreement) {
      transport->release();
      return nullptr;
    }
    // The first exchange loads kernels and connects peers, both of which wait.
    transport->enqueue(transport->own_stream(), {});
    wait_until_idle(*transport, timeout);
    setup.make_exchange = [&](LocalState& local) {
      local.locations = std::move(agreement->locations);
      return std::make_unique<StreamExchange>(transport, local, setup.config, setup.warn());
    };
    setup.clock = std::make_shared<Clock>();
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
  if (auto* exchange = dynamic_cast<StreamExchange*>(&engine->exchange()))
    exchange->application_step(stream);
}

void close_open_jobs() noexcept {
  std::vector<std::shared_ptr<Engine>> engines = open_jobs::all();
  std::erase_if(engines, [](const auto& engine) { return engine->at_exit() != AtExit::fail; });
  Engine::end(engines, {Ending::Cause::mpi_finalize});
}

}  // namespace rankbar::detail
