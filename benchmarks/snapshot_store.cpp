// Usage: snapshot_store RANKS SECONDS FOLDER|PORT
// A real rank 0 reads a real directory, or the TCPStore on a port of this host. The main thread
// writes the other ranks' snapshots, as often as they would. Prints JSON.

#include <cstdio>
#include <thread>

#include "api/access.hpp"
#include "exchange/rounds/reporter.hpp"
#include "exchange/store/directory_store.hpp"
#include "exchange/store/store_exchange.hpp"
#include "exchange/store/torch_store.hpp"
#include "measure/rank_meter.hpp"
#include "runtime/engine.hpp"
#include "usage.hpp"

using namespace rankbar::detail;

namespace {

constexpr double interval = 0.2;
constexpr Count total = 1'000'000;
constexpr Key bar_key = key_of(NameKind::bar, "work");
constexpr Key unit_key = key_of(NameKind::unit, "it");

std::unique_ptr<SnapshotStore> store_at(const std::string& place, int rank, int ranks) {
  if (place.starts_with('/')) return std::make_unique<DirectoryStore>(place, snapshot_suffix);
  const StoreAddress address{"127.0.0.1", std::stoi(place), false, "worker"};
  return std::make_unique<TorchStore>(address, "benchmark", "", rank, ranks);
}

struct Writer {
  /// Of a rank that has counted ten items a second.
  void write(double now) {
    static const Labels labels{{bar_key, {NameKind::bar, 0, "work"}},
                               {unit_key, {NameKind::unit, 0, "it"}}};
    for (; time <= now; time += 1) {
      const PassSample pass{
          .unit = unit_key, .total = total, .added = static_cast<Count>(10 * time)};
      meter.observe(RankSample{.time = time,
                               .bars = {{.key = bar_key, .latest = pass}},
                               .phases = {no_phase_key, fetch_key, body_key},
                               .phase = body_phase});
      meter.observe(HardwareSample{.seconds = 1});
    }
    Labels names = labels;
    for (const auto name : {no_phase_name, fetch_phase_name, body_phase_name})
      names[key_of(NameKind::phase, name)] = {NameKind::phase, 0, std::string(name)};
    store->put({ranks, 1, "host", snapshot_period(ranks, interval, now),
                full_report(rank, meter.write({}), names, nullptr)});
  }

  int rank;
  int ranks;
  std::unique_ptr<SnapshotStore> store;
  RankMeter meter{rank, std::nullopt};
  double time = 0;
};

rankbar::Job start_rank_0(const std::string& place, int ranks) {
  Setup setup;
  setup.console = std::make_shared<Console>("");
  setup.launch.ranks = ranks;
  setup.clock = std::make_shared<Clock>();
  setup.at_exit = AtExit::close;
  setup.make_exchange = [&](LocalState& local) {
    auto client = std::make_unique<AsyncStoreClient>(store_at(place, 0, ranks), setup.warn(),
                                                     AsyncStoreClient::Options{0, ranks, interval});
    return std::make_unique<StoreExchange>(std::move(client), local, 0, ranks, interval, Waiting{});
  };
  return Access::job(Engine::start(setup));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int ranks = std::stoi(argv[1]);
  const double seconds = std::stod(argv[2]);
  constexpr double head_start = 10;
  std::vector<Writer> writers;
  for (int rank = 1; rank < ranks; ++rank) {
    writers.push_back({rank, ranks, store_at(argv[3], rank, ranks)});
    writers.back().write(head_start);
  }
  const rankbar::Job job = start_rank_0(argv[3], ranks);
  const rankbar::Bar bar = job.bar("work", {.total = total});
  while (job.status().bars.at(0).ranks < ranks)
    std::this_thread::sleep_for(std::chrono::milliseconds(500));

  const double cpu_before = cpu_of_rankbar();
  const rankbar::Status before = job.status();
  const double gap = snapshot_period(ranks, interval, 0) / ranks;
  const Stopwatch clock{};
  for (std::size_t snapshot = 0; clock.seconds() < seconds; ++snapshot) {
    const double due = static_cast<double>(snapshot) * gap;
    std::this_thread::sleep_for(std::chrono::duration<double>(due - clock.seconds()));
    writers[snapshot % writers.size()].write(head_start + 1 + due);
    bar.add();
  }
  const double cpu = (cpu_of_rankbar() - cpu_before) / clock.seconds();
  const rankbar::Status after = job.status();
  std::printf("{\"cpu\": %g, \"ranks\": %d, \"gained\": %ld}\n", cpu, after.bars.at(0).ranks,
              after.bars[0].count - before.bars[0].count);
}
