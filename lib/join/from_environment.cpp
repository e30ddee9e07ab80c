#include "join/from_environment.hpp"

#include "api/access.hpp"
#include "exchange/store/backed_store.hpp"
#include "exchange/store/directory_channel.hpp"
#include "exchange/store/directory_store.hpp"
#include "exchange/store/host_store.hpp"
#include "exchange/store/store_exchange.hpp"
#include "output/publishing.hpp"
#include "runtime/engine.hpp"
#include "status/reading.hpp"
#include "system/format.hpp"
#include "system/launcher.hpp"
#include "system/mappings.hpp"
#include "system/process_stat.hpp"
#include "system/processes.hpp"

namespace rankbar::detail {
namespace {

/// Whether a run was over before this process began. If it only lacks a rank 0, or rank 0 has given
/// up on some ranks, this process may still be one of them.
bool is_of_an_ended_launch(const std::filesystem::path& run, double now) try {
  if (now - modified_at(run) < age_of_process(getpid())) return false;
  const auto has_died = [](const StoredSnapshot& stored) {
    const RankSnapshot& rank = stored.snapshot;
    if (is_last(rank)) return job_in(snapshot_in(rank.report)).counts.failed > 0;
    return stored.age > freshness_timeout(rank.period);
  };
  if (std::ranges::any_of(DirectoryStore(run, snapshot_suffix).collect().snapshots, has_died))
    return true;
  FileVersion any;
  return has_ended(
      status_from_json(read_if_changed(run / status_name, most_status_bytes, any).value_or(""))
          .state);
} catch (const std::runtime_error&) {
  return false;
}

/// Whether another rank of this host may yet join: it is busy starting, or has imported rankbar.
bool has_starting_sibling() {
  return std::ranges::any_of(children_of(getppid()), [](pid_t sibling) {
    if (sibling == getpid()) return false;
    try {
      const auto is_ours = [](const Mapping& one) {
        return one.file.find("rankbar/_core") != std::string::npos;
      };
      const char state = stat_of_process(sibling).value_or(ProcessStat{}).state;
      return state == 'R' || state == 'D' || std::ranges::any_of(mappings_of(sibling), is_ours);
    } catch (const std::system_error&) {
      return false;
    }
  });
}

/// A folder that ranks with no other channel can each find for themselves.
std::shared_ptr<RunFolder> matched_folder(const std::filesystem::path& job, const Config& config,
                                          const Launch& launch) {
  const std::string name =
      format_text("{}.{}.{}", file_name_for(launch.step), launch.ranks, file_name_for(config.name));
  return std::make_shared<RunFolder>(
      job / run_name_for(launch, name),
      launch.step_is_unique ? RunFolder::Matching::in_order : RunFolder::Matching::latest_run,
      launch.rank, is_of_an_ended_launch);
}

std::shared_ptr<RunFolder> run_folder(const Config& config, const Launch& launch, bool has_store) {
  const auto job = job_folder_of(config, launch);
  if (!job) return nullptr;
  if (launch.ranks > 1 && !has_store) return matched_folder(*job, config, launch);
  return std::make_shared<RunFolder>(*job / run_name_for(launch, fresh_run_name()));
}

std::shared_ptr<SnapshotStore> store_of(const Setup& setup, const Hints& hints) {
  const std::optional<StoreAddress>& store = hints.store;
  if (setup.launch.ranks == 1 || (!store && !setup.folder)) return nullptr;
  if (!store) return std::make_unique<DirectoryStore>(setup.folder, snapshot_suffix);
  auto make_fallback =
      [job = job_folder_of(setup.config, setup.launch), config = setup.config,
       launch = setup.launch](const std::string& run) -> std::unique_ptr<SnapshotStore> {
    if (!job) return nullptr;
    return std::make_unique<DirectoryStore>(
        run.empty() ? matched_folder(*job, config, launch)
                    : std::make_shared<RunFolder>(*job / file_name_for(run)),
        fallback_suffix);
  };
  return std::make_shared<BackedStore>(
      std::make_unique<TorchStore>(*store, hints.program, setup.config.name, setup.launch.rank,
                                   setup.launch.ranks),
      std::move(make_fallback), setup.clock);
}

std::shared_ptr<SnapshotStore> through_host(std::shared_ptr<SnapshotStore> store, Setup& setup) {
  const auto shared = std::make_shared<HostStore>(std::move(store), host_name());
  auto& questions = setup.peer_channel ? setup.peer_channel : setup.command_channel;
  questions = shared->share(Topic::questions, questions);
  setup.stop_store = shared->share(Topic::stop, setup.stop_store);
  return shared;
}

}  // namespace

Job join_environment(const Settings& settings, const Hints& hints) {
  const ThreadStateGuard guard;
  Setup setup;
  setup.config = configure(settings, variable);
  if (setup.config.disable) return {};
  setup.console = std::make_shared<Console>(setup.config.name);
  setup.launch = read_launch(variable, hints.group);
  if (setup.launch.is_lone_peer) return {};
  if (hints.wrapped) setup.launch.job = hints.wrapped->job;
  if (setup.launch.ranks > limits::ranks) {
    setup.launch.complaint =
        format_text("the job has over {} ranks, so each runs on its own", limits::ranks);
    setup.launch.rank = 0;
    setup.launch.ranks = 1;
  }
  if (!hints.program.empty()) setup.launch.step += "-" + hints.program;
  const Launch& launch = setup.launch;
  setup.folder = run_folder(setup.config, launch, hints.store.has_value());
  setup.expects_directory = launch.ranks > 1 || expects_directory(setup.config, launch);
  setup.takes_requests = !hints.only_to_close;
  setup.quiet_without_bars = hints.only_to_close;
  setup.program = hints.wrapped;
  setup.has_thread = can_start_thread();
  if (!setup.has_thread) setup.console->warn_of_no_thread(launch.rank);
  setup.at_exit = hints.waits_at_exit ? AtExit::close_and_wait : AtExit::close;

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
  if (hints.timeout && launch.rank == 0 && launch.ranks > 1) {  // no other rank waits
    waiting.timeout = setup.config.stall_after.value_or(*hints.timeout);
    // Ranks of a group have begun together, so those that use rankbar have been heard by now.
    // Those on other hosts cannot be seen, so they get the time that a start may take.
    waiting.may_be_starting = [has_group = hints.group.has_value(),
                               has_other_hosts = spans_hosts(variable, launch.ranks),
                               since_join = Stopwatch()] {
      return !has_group &&
             ((has_other_hosts && since_join.seconds() < 10) || has_starting_sibling());
    };
    if (hints.only_to_close) waiting.for_unheard = Waiting::ForUnheard::if_any_has_a_bar;
    // A rank's helper has its variables, but may have no peers, and the rank is waiting for it.
    if (!hints.group && has_ancestor_with_thread(main_thread_name))
      waiting.for_unheard = Waiting::ForUnheard::not_at_all;
  }
  setup.clock = std::make_shared<Clock>();
  std::shared_ptr<SnapshotStore> store = store_of(setup, hints);
  // With torch's store, no other rank knows rank 0's folder.
  if (setup.folder && (launch.rank == 0 || !hints.store))
    setup.command_channel = std::make_shared<DirectoryChannel>(setup.folder);
  if (const auto torch = std::dynamic_pointer_cast<BackedStore>(store)) {
    setup.peer_channel = torch->channel(Topic::questions);
    setup.stop_store = torch->channel(Topic::stop);
  } else if (setup.folder && !setup.program) {
    setup.stop_store = std::make_shared<DirectoryChannel>(setup.folder, Topic::stop);
  }
  const bool through_hosts = store && launch.ranks >= large_job && setup.has_thread;
  if (through_hosts && launch.rank != 0) store = through_host(std::move(store), setup);
  setup.make_exchange = [&](LocalState& local) {
    AsyncStoreClient::Options options = setup.client_options();
    options.warns = !hints.only_to_close;
    options.pid = local.pid;
    options.through_hosts = through_hosts;
    std::unique_ptr<AsyncStoreClient> client;
    if (store) client = std::make_unique<AsyncStoreClient>(store, setup.warn(), options);
    return std::make_unique<StoreExchange>(std::move(client), local, launch.rank, launch.ranks,
                                           setup.config.interval(), waiting);
  };
  return Access::job(Engine::start(setup));
}

}  // namespace rankbar::detail

rankbar::Job rankbar::Job::from_environment(const Settings& settings) {
  return detail::join_environment(settings, {});
}
