#include "job/join.hpp"

#include <fmt/format.h>

#include "job/access.hpp"
#include "job/engine.hpp"
#include "job/handshake.hpp"
#include "job/open_jobs.hpp"
#include "job/publishing.hpp"
#include "job/round_exchange.hpp"
#include "transport/directory.hpp"

namespace rankbar::detail {
namespace {

/// Collective.
std::shared_ptr<RunFolder> agree_on_folder(Transport& transport, const Setup& setup) {
  const auto job = job_folder_of(setup.config, setup.launch);
  const bool wanted = job && wants_publishing(setup.config, setup.launch);
  const std::string path = text_of_rank_0(transport, wanted ? *job / fresh_run_name() : "");
  return path.empty() ? nullptr : std::make_shared<RunFolder>(path);
}

}  // namespace

Job join(std::unique_ptr<Transport> transport, const Settings& settings) {
  Setup setup;
  setup.config = configure(settings, variable);
  setup.console = std::make_shared<Console>(setup.config.name);
  try {
    if (auto agreement = shake_hands(*transport, setup.config, *setup.console)) {
      setup.launch = read_launch(variable);
      setup.launch.rank = transport->rank();
      setup.launch.ranks = transport->size();
      setup.callers = transport->callers();
      setup.any_polled = agreement->any_polled;
      setup.folder = agree_on_folder(*transport, setup);
      setup.make_exchange = [&](Desk& desk) {
        desk.roster = std::move(agreement->roster);
        std::unique_ptr<Courier> courier;
        if (setup.any_polled && setup.folder) {
          courier = std::make_unique<Courier>(
              std::make_unique<Directory>(setup.folder, supplement_suffix), setup.console,
              setup.launch.rank, setup.launch.ranks, setup.config.interval);
        }
        return std::make_unique<RoundExchange>(std::move(transport), std::move(courier), desk,
                                               setup.config.interval, setup.any_polled);
      };
      return Access::job(Engine::start(setup));
    }
  } catch (const std::exception& error) {
    setup.console->warn("join",
                        fmt::format("{}; reporting is off, and the job goes on", error.what()));
    if (transport) transport->abandon();
  }
  setup.console->worker().drain(1);
  return {};
}

void close_open_jobs() noexcept {
  std::vector<std::shared_ptr<Engine>> engines = open_jobs::all();
  std::erase_if(engines, [](const auto& engine) { return engine->closes_at_exit(); });
  Engine::close(engines);
}

}  // namespace rankbar::detail
