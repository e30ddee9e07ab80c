// Usage: snapshot_store RANKS SECONDS FOLDER|PORT
// A real rank 0 reads a real directory, or the TCPStore on a port of this host. The other ranks are
// objects in a few more processes, eight to a host. They run in real time, and use the real code
// for their hosts' memory and for the store. After SECONDS a host's speaker freezes, and once that
// has been named, all ranks close. Prints JSON.

#include <fmt/format.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <set>
#include <thread>

#include "api/access.hpp"
#include "exchange/rounds/reporter.hpp"
#include "exchange/store/backed_store.hpp"
#include "exchange/store/directory_channel.hpp"
#include "exchange/store/directory_store.hpp"
#include "exchange/store/host_store.hpp"
#include "exchange/store/store_exchange.hpp"
#include "measure/rank_meter.hpp"
#include "runtime/engine.hpp"
#include "usage.hpp"

using namespace rankbar::detail;

namespace {

constexpr int ranks_a_host = 8;
constexpr int ranks_a_process = 25 * ranks_a_host;
constexpr double interval = 0.2;
constexpr double steps_a_second = 10;
constexpr Count total = 1'000'000;
constexpr Key bar_key = key_of(NameKind::bar, "work");
constexpr Key unit_key = key_of(NameKind::unit, "it");

/// All processes share it.
struct Control {
  double start = monotonic_time();
  std::atomic<int> last_writer{0};
  std::atomic<int> frozen{0};  // a rank, or zero for none
  std::atomic<bool> closing{false};
  std::atomic<std::int64_t> looks{0};  // for a request
};

Control* control = nullptr;
std::string place;
int ranks = 0;

double job_time() { return monotonic_time() - control->start; }
void sleep_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}
bool is_directory() { return place.starts_with('/'); }

/// Passes all on to one rank's store or channel, and notes what the benchmark must know.
struct Observed : SnapshotStore, RequestChannel {
  void put(const RankSnapshot& snapshot) override {
    store->put(snapshot);
    if (!snapshot.relayed.empty()) control->last_writer = snapshot.report.rank;
  }
  StoreContents collect() override { return store->collect(); }
  std::string run_name() override { return store->run_name(); }
  std::optional<Request> receive_request() override {
    ++control->looks;
    return channel->receive_request();
  }
  void send_request(const Request& request) override { channel->send_request(request); }
  std::vector<Answer> receive_answers() override { return channel->receive_answers(); }
  void send_answers(int rank, const std::vector<Answer>& answers) override {
    channel->send_answers(rank, answers);
  }

  std::shared_ptr<SnapshotStore> store;
  std::shared_ptr<RequestChannel> channel;
};

/// With a channel for questions, and with one for stops.
std::array<std::shared_ptr<Observed>, 2> stores_of(int rank) {
  std::array both{std::make_shared<Observed>(), std::make_shared<Observed>()};
  const auto folder =
      std::make_shared<RunFolder>(place + "/j.rankbar/run", RunFolder::Matching::in_order, rank);
  std::shared_ptr<BackedStore> torch;
  if (!is_directory()) {
    const StoreAddress address{"127.0.0.1", std::stoi(place), false, "worker"};
    torch = std::make_shared<BackedStore>(
        std::make_unique<TorchStore>(address, "benchmark", "", rank, ranks),
        [](const std::string& /*run*/) { return nullptr; }, std::make_shared<Clock>());
  }
  for (const Topic topic : {Topic::questions, Topic::stop}) {
    Observed& one = *both.at(static_cast<std::size_t>(topic));
    one.store = torch;
    if (!torch) one.store = std::make_shared<DirectoryStore>(folder, snapshot_suffix);
    one.channel = torch ? torch->channel(topic) : std::make_shared<DirectoryChannel>(folder, topic);
  }
  return both;
}

AsyncStoreClient::Options options_of(int rank) {
  return {.rank = rank, .ranks = ranks, .interval = interval, .through_hosts = true};
}

/// A rank whose count is the job's time, so a count that rank 0 shows says when it was true.
class OtherRank {
 public:
  explicit OtherRank(int rank) : rank_(rank), meter_(rank, std::nullopt, ranks) {
    const auto [questions, stops] = stores_of(rank);
    const auto host = std::make_shared<HostStore>(questions, std::to_string(rank / ranks_a_host));
    channels_ = {host->share(Topic::questions, questions), host->share(Topic::stop, stops)};
    const auto warn = [](std::string_view /*topic*/, const std::string& text) {
      fmt::print(stderr, "{}\n", text);
    };
    client_.emplace(host, warn, options_of(rank), Worker::Runs::in_caller);
    looked_at_ = -request_period(ranks) * rank / ranks + client_->offset();
  }

  void step(double now, bool closes) {
    if (!closes && (control->frozen == rank_ || !client_->snapshot_due(now))) return;
    const PassSample pass{.work = rankbar::Work::lockstep,
                          .unit = unit_key,
                          .total = total,
                          .added = closes ? total : static_cast<Count>(steps_a_second * now)};
    meter_.observe(RankSample{.time = now,
                              .bars = {{.key = bar_key, .latest = pass}},
                              .phases = {no_phase_key, fetch_key, body_key},
                              .phase = body_phase,
                              .closed = closes});
    meter_.observe(HardwareSample{.seconds = 1});
    client_->send(full_report(rank_, meter_.write({}), labels(), nullptr), now);
    if (now < looked_at_ + channels_[0]->check_period(request_period(ranks))) return;
    looked_at_ = now;
    for (const auto& channel : channels_) channel->receive_request();
  }

 private:
  static const Labels& labels() {
    static const Labels all = [] {
      Labels names{{bar_key, {NameKind::bar, 0, "work"}}, {unit_key, {NameKind::unit, 0, "it"}}};
      for (const auto name : {no_phase_name, fetch_phase_name, body_phase_name})
        names[key_of(NameKind::phase, name)] = {NameKind::phase, 0, std::string(name)};
      return names;
    }();
    return all;
  }

  int rank_;
  RankMeter meter_;
  std::optional<AsyncStoreClient> client_;
  std::array<std::shared_ptr<RequestChannel>, 2> channels_;
  double looked_at_ = 0;
};

[[noreturn]] void run_ranks_from(int first) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::deque<OtherRank> own;
  for (int rank = std::max(1, first); rank < std::min(ranks, first + ranks_a_process); ++rank)
    own.emplace_back(rank);
  for (bool closes = false; !closes; sleep_for(0.05)) {
    closes = control->closing;
    for (OtherRank& rank : own) rank.step(job_time(), closes);
  }
  _exit(0);
}

rankbar::Job start_rank_0() {
  Setup setup;
  setup.console = std::make_shared<Console>("");
  setup.launch.ranks = ranks;
  setup.clock = std::make_shared<Clock>();
  setup.at_exit = AtExit::close;
  setup.make_exchange = [&](LocalState& local) {
    auto client = std::make_unique<AsyncStoreClient>(stores_of(0)[0], setup.warn(), options_of(0));
    return std::make_unique<StoreExchange>(std::move(client), local, 0, ranks, interval, Waiting{});
  };
  return Access::job(Engine::start(setup));
}

/// What the kernel sees of the run's folder.
struct FolderWatch {
  FolderWatch() {
    inotify_add_watch(events.descriptor(), (place + "/j.rankbar/run.1").c_str(),
                      IN_OPEN | IN_MOVED_TO);
  }

  void read_events() {
    alignas(inotify_event) std::array<char, 65536> bytes{};
    for (ssize_t size = 0; (size = read(events.descriptor(), bytes.data(), bytes.size())) > 0;) {
      for (const char* at = bytes.data(); at < bytes.data() + size;) {
        const auto* event = reinterpret_cast<const inotify_event*>(at);
        if ((event->mask & IN_OPEN) != 0) ++opens;
        if ((event->mask & IN_MOVED_TO) != 0) written.insert(event->name);
        at += sizeof *event + event->len;
      }
    }
  }

  File events{inotify_init1(IN_NONBLOCK)};
  std::int64_t opens = 0;
  std::set<std::string> written;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) return 2;
  ranks = std::stoi(argv[1]);
  const double seconds = std::stod(argv[2]);
  place = argv[3];
  control = new (mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                      -1, 0)) Control;
  for (int first = 0; first < ranks; first += ranks_a_process) {
    if (fork() == 0) run_ranks_from(first);
  }
  rankbar::Job job = start_rank_0();
  const rankbar::Bar bar = job.bar("work", {.work = rankbar::Work::lockstep, .total = total});
  Count added = 0;
  const auto next_status = [&] {
    sleep_for(0.1);
    const auto due = static_cast<Count>(steps_a_second * job_time());
    bar.add(due - std::exchange(added, due));
    return job.status();
  };
  while (next_status().bars.at(0).ranks < ranks) continue;
  const double all_heard_after = job_time();
  while (job_time() < all_heard_after + 10) next_status();

  FolderWatch folder;
  const double cpu_before = cpu_of_rankbar();
  const std::int64_t looks_before = control->looks;
  double age = 0;
  std::size_t false_alerts = 0;
  const Stopwatch measured{};
  while (measured.seconds() < seconds) {
    const rankbar::Status status = next_status();
    age = std::max(age, job_time() - static_cast<double>(status.bars[0].count) / steps_a_second);
    false_alerts += static_cast<std::size_t>(
        std::ranges::count(status.alerts, std::string("silent"), &rankbar::Alert::kind));
    folder.read_events();
  }
  const double cpu = (cpu_of_rankbar() - cpu_before) / measured.seconds();
  const double uses = static_cast<double>(folder.opens + control->looks - looks_before);
  const double files = uses / measured.seconds();

  // The worst case: it has just written, and another rank must take its place.
  control->frozen = control->last_writer.load();
  std::vector<int> named;
  const Stopwatch silence{};
  while (named.empty() && silence.seconds() < 120) {
    for (const rankbar::Alert& alert : next_status().alerts) {
      if (alert.kind == "silent") named = alert.ranks;
    }
  }
  const double named_after = silence.seconds();

  control->closing = true;
  while (wait(nullptr) > 0) continue;
  bar.add(total - added);
  job.close();
  fmt::print(R"({{"all_heard_after": {}, "age": {}, "cpu": {}, "files": {}, "writers": {}, )"
             R"("named_after": {}, "is_named_alone": {}, "false_alerts": {}, "is_exact": {}}})"
             "\n",
             all_heard_after, age, cpu, files, folder.written.size(), named_after,
             named == std::vector{control->frozen.load()}, false_alerts,
             job.status().bars[0].count == total);
} catch (const std::exception& error) {
  std::fprintf(stderr, "snapshot_store: %s\n", error.what());
  return 1;
}
