#include "api/join.hpp"

#include "api/access.hpp"
#include "os/thread_state.hpp"
#include "rounds/stream/stream_exchange.hpp"
#include "runtime/engine.hpp"
#include "runtime/join_environment.hpp"
#include "runtime/open_jobs.hpp"

rankbar::Job rankbar::Job::from_environment(const Settings& settings) {
  return detail::Access::job(detail::start_from_environment(settings, {}));
}

namespace rankbar::detail {

Job join(std::unique_ptr<Transport> transport, const Settings& settings) {
  return Access::job(start_on_rounds(std::move(transport), settings));
}

Job join_on_stream(const MakeStreamTransport& make, const Settings& settings) {
  return Access::job(start_on_stream(make, settings));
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
