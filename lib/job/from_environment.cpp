#include "job/from_environment.hpp"

#include <fmt/format.h>

#include "job/access.hpp"
#include "job/engine.hpp"
#include "job/mail_exchange.hpp"
#include "job/publishing.hpp"
#include "system/launcher.hpp"
#include "transport/backed_store.hpp"
#include "transport/directory.hpp"

namespace rankbar::detail {
namespace {

/// The folder in which ranks that cannot talk come together.
std::shared_ptr<RunFolder> meeting_folder(const std::filesystem::path& job, const Config& config,
                                          const Launch& launch) {
  const std::string name =
      fmt::format("{}.{}.{}", file_name_for(launch.step), launch.ranks, file_name_for(config.name));
  return std::make_shared<RunFolder>(
      job / name,
      launch.step_is_unique ? RunFolder::Meeting::in_order : RunFolder::Meeting::latest_run,
      launch.rank);
}

std::shared_ptr<RunFolder> run_folder(const Config& config, const Launch& launch, bool has_store) {
  const auto job = job_folder_of(config, launch);
  if (!job) return nullptr;
  if (launch.ranks > 1 && !has_store) return meeting_folder(*job, config, launch);
  if (!wants_publishing(config, launch)) return nullptr;
  return std::make_shared<RunFolder>(*job / fresh_run_name());
}

std::unique_ptr<Mailbox> mailbox_of(const Setup& setup, const Hints& hints) {
  const std::optional<StoreAddress>& store = hints.store;
  if (setup.launch.ranks == 1 || (!store && !setup.folder)) return nullptr;
  if (!store) return std::make_unique<Directory>(setup.folder, letter_suffix);
  auto make_spare = [job = job_folder_of(setup.config, setup.launch), config = setup.config,
                     launch = setup.launch](const std::string& run) -> std::unique_ptr<Mailbox> {
    if (!job) return nullptr;
    return std::make_unique<Directory>(run.empty()
                                           ? meeting_folder(*job, config, launch)
                                           : std::make_shared<RunFolder>(*job / file_name_for(run)),
                                       supplement_suffix);
  };
  return std::make_unique<BackedStore>(
      Store(*store, hints.program, setup.config.name, setup.launch.rank, setup.launch.ranks),
      std::move(make_spare));
}

}  // namespace

Job join_environment(const Settings& settings, const Hints& hints) {
  const ThreadStateGuard guard;
  Setup setup;
  setup.config = configure(settings, variable);
  if (setup.config.disable) return {};
  setup.console = std::make_shared<Console>(setup.config.name);
  setup.launch = read_launch(variable, hints.group);
  if (setup.launch.ranks > limits::ranks) {
    setup.launch.complaint =
        fmt::format("the job has over {} ranks, so each runs on its own", limits::ranks);
    setup.launch.rank = 0;
    setup.launch.ranks = 1;
  }
  if (!hints.program.empty()) setup.launch.step += "-" + hints.program;
  const Launch& launch = setup.launch;
  setup.folder = run_folder(setup.config, launch, hints.store.has_value());
  setup.publishes = true;
  setup.quiet_without_bars = hints.only_to_close;
  setup.has_thread = can_start_thread();
  if (!setup.has_thread) setup.console->warn_of_no_thread(launch.rank);
  setup.closes_at_exit = true;
  setup.waits_at_exit = hints.waits_at_exit;

  if (launch.rank == 0 && !hints.only_to_close) {
    for (const auto& [name, given] : setup.config.given) {
      if (!given.complaint.empty()) setup.console->warn(name, given.complaint);
    }
    if (!launch.complaint.empty()) setup.console->warn("launch", launch.complaint);
    if (launch.ranks > 1 && !setup.folder && !hints.store) {
      setup.console->warn("directory",
                          "HOME is not set, so only rank 0 is shown; set RANKBAR_DIR to a folder "
                          "that all hosts share");
    }
  }
  Waiting waiting;
  if (hints.patience && launch.rank == 0 && launch.ranks > 1) {  // no other rank waits
    waiting.patience = setup.config.stall_after.value_or(*hints.patience);
    // A rank's helper has its variables, but may have no peers, and the rank is waiting for it.
    waiting.for_unheard =
        !hints.only_to_close && (hints.group || !has_ancestor_with_thread(main_thread_name));
  }
  setup.make_exchange = [&](Desk& desk) {
    Courier::Options options = setup.courier_options();
    options.warns = !hints.only_to_close;
    std::unique_ptr<Courier> courier;
    if (auto mailbox = mailbox_of(setup, hints)) {
      courier = std::make_unique<Courier>(std::move(mailbox), setup.console, options);
    }
    return std::make_unique<MailExchange>(std::move(courier), desk, launch.rank, launch.ranks,
                                          setup.config.interval, waiting);
  };
  return Access::job(Engine::start(setup));
}

}  // namespace rankbar::detail
