#include "job/join.hpp"

#include <fmt/format.h>

#include "job/access.hpp"
#include "job/engine.hpp"
#include "job/handshake.hpp"
#include "job/open_jobs.hpp"
#include "job/round_exchange.hpp"

namespace rankbar::detail {

Job join(std::unique_ptr<Transport> transport, const Settings& settings) {
  Engine::Parts parts;
  parts.config = configure(settings, variable);
  parts.console = std::make_shared<Console>(parts.config.name);
  try {
    if (auto agreement = shake_hands(*transport, parts.config, *parts.console)) {
      parts.rank = transport->rank();
      parts.ranks = transport->size();
      parts.callers = transport->callers();
      parts.any_polled = agreement->any_polled;
      parts.make_exchange = [&](Desk& desk) {
        desk.roster = std::move(agreement->roster);
        return std::make_unique<RoundExchange>(std::move(transport), desk, parts.config.interval,
                                               parts.any_polled);
      };
      return Access::job(Engine::start(parts));
    }
  } catch (const std::exception& error) {
    parts.console->warn("join",
                        fmt::format("{}; reporting is off, and the job goes on", error.what()));
    if (transport) transport->abandon();
  }
  parts.console->worker().drain(1);
  return {};
}

void close_open_jobs() noexcept { Engine::close(open_jobs::all()); }

}  // namespace rankbar::detail
