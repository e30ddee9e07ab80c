#include "job/from_environment.hpp"

#include <fmt/format.h>

#include "job/access.hpp"
#include "job/engine.hpp"
#include "job/mail_exchange.hpp"
#include "job/publishing.hpp"
#include "transport/directory.hpp"

namespace rankbar::detail {
namespace {

std::shared_ptr<RunFolder> run_folder(const Config& config, const Launch& launch) {
  const auto job = job_folder_of(config, launch);
  if (!job) return nullptr;
  if (launch.ranks == 1)
    return wants_publishing(config, launch) ? std::make_shared<RunFolder>(*job / fresh_run_name())
                                            : nullptr;
  const std::string name =
      fmt::format("{}.{}.{}", file_name_for(launch.step), launch.ranks, file_name_for(config.name));
  return std::make_shared<RunFolder>(
      *job / name,
      launch.step_is_unique ? RunFolder::Meeting::in_order : RunFolder::Meeting::latest_run,
      launch.rank);
}

}  // namespace

Job join_environment(const Settings& settings, Waits waits) {
  Setup setup;
  setup.config = configure(settings, variable);
  if (setup.config.disable) return {};
  setup.console = std::make_shared<Console>(setup.config.name);
  setup.launch = read_launch(variable);
  if (setup.launch.ranks > limits::ranks) {
    setup.launch.complaint =
        fmt::format("the job has over {} ranks, so each runs on its own", limits::ranks);
    setup.launch.rank = 0;
    setup.launch.ranks = 1;
  }
  const Launch& launch = setup.launch;
  setup.folder = run_folder(setup.config, launch);
  setup.closes_at_exit = true;

  if (launch.rank == 0) {
    for (const auto& [name, given] : setup.config.given) {
      if (!given.complaint.empty()) setup.console->warn(name, given.complaint);
    }
    if (!launch.complaint.empty()) setup.console->warn("launch", launch.complaint);
    if (launch.ranks > 1 && !setup.folder) {
      setup.console->warn("directory",
                          "HOME is not set, so only rank 0 is shown; set RANKBAR_DIR to a folder "
                          "that all hosts share");
    }
  }
  std::optional<double> patience;
  if (waits == Waits::while_they_advance) patience = setup.config.stall_after.value_or(60);
  setup.make_exchange = [&](Desk& desk) {
    std::unique_ptr<Courier> courier;
    if (launch.ranks > 1 && setup.folder) {
      courier = std::make_unique<Courier>(std::make_unique<Directory>(setup.folder, letter_suffix),
                                          setup.console, launch.rank, launch.ranks,
                                          setup.config.interval);
    }
    return std::make_unique<MailExchange>(std::move(courier), desk, launch.rank, launch.ranks,
                                          setup.config.interval, patience);
  };
  return Access::job(Engine::start(setup));
}

}  // namespace rankbar::detail
