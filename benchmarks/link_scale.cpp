// Usage: scripts/rigs/hosts link_scale RANKS SECONDS
//
// A job without MPI at scale. Rank 0 is a real Job. A child process on the host h1 plays all other
// ranks, each with its own meters, socket and end of the link. After SECONDS one of them freezes
// for a while, and then all close. It prints its figures as JSON.

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <deque>
#include <queue>
#include <thread>

#include "link/update_sender.hpp"
#include "os/format.hpp"
#include "rankbar/job.hpp"
#include "runs/run_series.hpp"
#include "support/lone_rank.hpp"
#include "usage.hpp"

namespace rankbar::detail {
namespace {

constexpr double steps_a_second = 100;
constexpr double warm_up = 10;

/// Rank 0 sets these, and the child reads them.
struct Orders {
  std::atomic<int> frozen{-1};
  std::atomic<bool> closes{false};
};

struct SimulatedRank {
  SimulatedRank(const std::shared_ptr<Clock>& clock, LocalState& local, int rank, int ranks)
      : client(std::make_shared<LinkClient>(clock, LinkClient::Options{rank, ranks})),
        sender(client, local, rank, ranks),
        meter(rank, std::nullopt, ranks) {}
  std::shared_ptr<LinkClient> client;
  UpdateSender sender;
  RankMeter meter;
  bool has_closed = false;
};

/// A lockstep bar whose count tells the time, and at the end a shard of as many items as the rank.
RankSample sample_of(int rank, double now, bool closes) {
  const Key unit = key_of(NameKind::unit, "it");
  const std::optional<double> end = closes ? std::optional(now) : std::nullopt;
  RankSample sample{.time = now, .closed = closes};
  sample.bars.push_back({.key = key_of(NameKind::bar, "steps"),
                         .latest = {.work = Work::lockstep,
                                    .unit = unit,
                                    .total = 1'000'000,
                                    .added = to_count(now * steps_a_second),
                                    .ended_at = end}});
  if (closes) {
    sample.bars.push_back(
        {.key = key_of(NameKind::bar, "items"),
         .first_opened = now,
         .latest = {.unit = unit, .added = rank, .opened_at = now, .ended_at = end}});
  }
  return sample;
}

Invitation await_invitation(const std::filesystem::path& root) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
      if (auto found = RunSeries::invitation_in(entry.path())) return *found;
    }
  }
}

void play_other_ranks(int size, const std::filesystem::path& root,
                      const std::shared_ptr<Clock>& clock, const Orders& orders) {
  if (setns(File::open("/run/netns/h1", O_RDONLY).descriptor(), CLONE_NEWNET) != 0) throw_errno();
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  LoneRank lone;
  LocalState local(lone.registry(), 1, std::nullopt);
  for (const char* name : {"steps", "items"})
    local.labels[key_of(NameKind::bar, name)] = {NameKind::bar, 0, name};
  local.labels[key_of(NameKind::unit, "it")] = {NameKind::unit, 0, "it"};
  const Invitation invitation = await_invitation(root);

  std::deque<SimulatedRank> ranks;
  using Turn = std::pair<double, int>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  for (int rank = 1; rank < size; ++rank) {
    ranks.emplace_back(clock, local, rank, size).client->offer(invitation);
    turns.emplace(0, rank);
  }
  while (!turns.empty()) {
    const auto [due, number] = turns.top();
    turns.pop();
    if (due > clock->now()) Wakeup().sleep(std::max(0.001, due - clock->now()));
    const double now = clock->now();
    SimulatedRank& rank = ranks[static_cast<std::size_t>(number - 1)];
    double next = now + 0.35;
    if (number != orders.frozen) {
      rank.client->step();
      if (rank.has_closed && rank.client->is_delivered(Topic::update, 0)) continue;
      if (rank.client->state() == LinkClient::State::gone) continue;
      const bool closes = orders.closes;
      if (!rank.has_closed && (closes || rank.sender.is_due(now, true))) {
        rank.meter.observe(sample_of(number, now, closes));
        HardwareSample hardware{.seconds = 3};
        hardware[Sensor::cpu] = 0.9 + 0.0001 * (number + now);
        hardware[Sensor::memory] = 1e9 + now;
        rank.meter.observe(hardware);
        rank.sender.send(rank.meter.write({}), now, update_period(size, 0.2, now));
        rank.has_closed = closes;
      }
      if (rank.sender.next_update() > now) next = std::min(next, rank.sender.next_update());
      next = std::min(next, std::max(rank.client->next_step(), now + 0.05));
    }
    turns.emplace(next, number);
  }
}

void run_rank_0(int size, double seconds, const Clock& clock, Orders& orders) {
  Job job = Job::from_environment({.display = Display::off});
  const Bar bar = job.bar("steps", {.work = Work::lockstep, .total = 1'000'000});
  Count added = 0;
  const auto next_status = [&] {
    Wakeup().sleep(0.05);
    const Count due = to_count(clock.now() * steps_a_second);
    bar.add(due - std::exchange(added, due));
    return job.status();
  };
  while (clock.now() < warm_up) next_status();
  const double cpu_before = cpu_of_rankbar();
  double age = 0;
  bool has_false_alert = false;
  while (clock.now() < warm_up + seconds) {
    const Status status = next_status();
    age =
        std::max(age, clock.now() - static_cast<double>(status.bars.at(0).count) / steps_a_second);
    has_false_alert = has_false_alert || !status.alerts.empty() || status.bars[0].ranks != size;
  }
  const double cpu = (cpu_of_rankbar() - cpu_before) / seconds;

  const Stopwatch frozen_for;
  const int frozen = orders.frozen = size / 3;
  std::vector<Alert> alerts;
  while (alerts.empty() && frozen_for.seconds() < 60) alerts = next_status().alerts;
  const double named_after = frozen_for.seconds();
  orders.frozen = -1;
  while (!next_status().alerts.empty()) {
  }
  const Stopwatch closing;
  orders.closes = true;
  job.close();
  const Status last = job.status();
  fmt::print(
      R"({{"age": {}, "cpu": {}, "named_after": {}, "closed_after": {}, "memory": {}, "false_alerts": {}, "is_named_alone": {}, "is_exact": {}}})"
      "\n",
      age, cpu, named_after, closing.seconds(), mebibytes_of("VmHWM:"), has_false_alert,
      alerts.size() == 1 && alerts[0].ranks == std::vector{frozen},
      last.state == State::done && last.bars.at(1).count == Count{size} * (size - 1) / 2);
}

}  // namespace
}  // namespace rankbar::detail

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far
int main(int argc, char** argv) try {
  using namespace rankbar::detail;
  if (argc != 3) throw std::runtime_error("usage: scripts/rigs/hosts link_scale RANKS SECONDS");
  const std::filesystem::path root = std::filesystem::path(variable("RIG").value()) / "state";
  make_private_folders(root);
  setenv("RANKBAR_DIR", root.c_str(), 1);
  setenv("RANK", "0", 1);
  setenv("WORLD_SIZE", argv[1], 1);
  auto* orders =
      new (mmap(nullptr, sizeof(Orders), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))
          Orders;
  const auto clock = std::make_shared<Clock>();
  const pid_t child = fork();
  if (child == 0) {
    play_other_ranks(std::stoi(argv[1]), root, clock, *orders);
    _exit(0);
  }
  run_rank_0(std::stoi(argv[1]), std::stod(argv[2]), *clock, *orders);
  waitpid(child, nullptr, 0);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
// NOLINTEND(concurrency-mt-unsafe)
