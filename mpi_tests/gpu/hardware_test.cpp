// The real process, and a double for NVML.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <ctime>
#include <future>
#include <utility>

#include "gpu/doubles/nvml_double.hpp"
#include "measure/hardware_sampler.hpp"
#include "os/clock.hpp"
#include "os/file.hpp"
#include "rankbar/rankbar.hpp"
#include "support/eventually.hpp"

namespace rankbar::detail {
namespace {

using doubles::Gpu;
using doubles::install_gpus;

Job quiet_job() { return Job::from_environment({.display = Display::off}); }

Gpu gpu_at(const std::string& bus_id, std::optional<unsigned> percent) {
  return {bus_id, [=] { return percent; }, 5'000'000'000};
}

/// Holds open what rankbar takes as the sign that CUDA has been started.
struct StartedCuda {
  ~StartedCuda() { std::filesystem::remove_all(folder); }

  std::string pattern = testing::TempDir() + "rankbar-XXXXXX";
  std::filesystem::path folder = mkdtemp(pattern.data());
  File device = File::open(folder / "nvidia-uvm", O_CREAT | O_RDWR);
};

/// The first sample that has a GPU reading, on a clock that runs fast.
HardwareSample first_gpu_sample(const std::string& bus_id = "") {
  HardwareSampler sampler;
  HardwareSample sample;
  double now = 0;
  EXPECT_TRUE(eventually([&] {
    sample = sampler.sample(now += 0.01, bus_id);
    return sample[Sensor::gpu_memory].has_value();
  }));
  return sample;
}

TEST(Cpu, ThatIsBusyHalfTheTimeAndIdleAtEveryAddReadsAsHalf) {
  const auto cpu_seconds = [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; };
  const double cpu_before = cpu_seconds();
  const Stopwatch clock{};
  Job job = quiet_job();
  const Bar bar = job.bar("work");
  // It ends just after a sample, so that the samples cover all of it.
  for (double seen = 0, before = 0; clock.seconds() < 2 || seen == before;) {
    for (const Stopwatch busy{}; busy.seconds() < 0.02;) {
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    bar.add();
    before = std::exchange(seen, job.status().hardware["cpu"].mean);
  }
  // Half, unless the machine had other work.
  const double truth = (cpu_seconds() - cpu_before) / clock.seconds();
  job.close();
  EXPECT_NEAR(job.status().hardware.at("cpu").mean, truth, 0.2 * truth);
  EXPECT_LT(truth, 0.6);
}

TEST(Gpu, ThatIsBusyHalfTheTimeAndIdleAtEveryAddReadsAsHalf) {
  // Each step takes a second, so samples at even times would all see the same.
  static std::atomic<double> now;
  static std::atomic<int> reads;
  install_gpus({{"0000:1B:00.0", [] {
                   const bool busy = std::fmod(now, 1) < 0.5;
                   ++reads;
                   return busy ? 100U : 0U;
                 }}});
  HardwareSampler sampler;
  double sum = 0;
  int samples = 0;
  for (int tick = 1; samples < 400; ++tick) {
    now = tick * 0.125;
    if (now < sampler.next()) continue;
    sum += sampler.sample(now, "0000:1B:00.0")[Sensor::gpu].value_or(0);
    ++samples;
    ASSERT_TRUE(eventually([&] { return reads == samples; }));
  }
  EXPECT_NEAR(sum / samples, 0.5, 0.1);
  EXPECT_NEAR(now / samples, 1, 0.15);
}

TEST(Process, HasItsMemoryAndItsReadingAndWritingMeasured) {
  HardwareSampler sampler;
  sampler.sample(1, "");
  const std::string bytes = File::open("/dev/zero", O_RDONLY).read(40'000'000);
  File::open("/dev/null", O_WRONLY).write(std::string_view(bytes).substr(0, 6'000'000));
  HardwareSample sample = sampler.sample(3, "");
  EXPECT_NEAR(sample[Sensor::read].value(), 2e7, 1e4);
  EXPECT_NEAR(sample[Sensor::write].value(), 3e6, 1e4);

  // It looks for a fall, since the heap may give memory back at any time.
  constexpr std::size_t size = 40'000'000;
  void* const block = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  const double with_block = sampler.sample(5, "")[Sensor::memory].value();
  munmap(block, size);
  EXPECT_LT(sampler.sample(7, "")[Sensor::memory].value(), with_block - 3e7);
}

TEST(Gpu, IsFoundByItsAddress) {
  install_gpus({gpu_at("0000:1B:00.0", 10), gpu_at("0000:3D:00.0", 20)});
  HardwareSample sample = first_gpu_sample("0000:3D:00.0");
  EXPECT_EQ(sample[Sensor::gpu], 0.2);
  EXPECT_EQ(sample[Sensor::gpu_memory], 5e9);
}

TEST(Gpu, IsOtherwiseTheOneOnWhichTheProcessHoldsMostMemory) {
  const StartedCuda cuda;
  const auto pid = static_cast<unsigned>(getpid());
  std::vector gpus{gpu_at("a", 10), gpu_at("b", 20), gpu_at("c", 30)};
  gpus[0].processes = {{pid, 500}, {pid + 1, 9000}};
  gpus[1].processes.assign(100, {pid + 1, 1});
  gpus[1].processes.emplace_back(pid, 4000);
  install_gpus(gpus);
  EXPECT_EQ(first_gpu_sample()[Sensor::gpu], 0.2);
}

TEST(Gpu, IsNotGuessedAmongSeveralButIsTheOnlyOneInAContainer) {
  install_gpus({gpu_at("a", 10), gpu_at("b", 20)});
  EXPECT_EQ(nvml::device_of_this_process(), nullptr);
  install_gpus({gpu_at("a", 10)});
  EXPECT_EQ(nvml::load_of(nvml::device_of_this_process()).busy, 0.1);
}

TEST(Gpu, IsLeftAloneByAProcessThatHasNotStartedCuda) {
  install_gpus({gpu_at("a", 10)});
  HardwareSampler sampler;
  for (int second = 1; second < 20; ++second) {
    EXPECT_FALSE(sampler.sample(second, "")[Sensor::gpu]);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

TEST(Gpu, UnderMigHasItsMemoryButNoUtilisation) {
  install_gpus({gpu_at("a", std::nullopt)});
  EXPECT_FALSE(first_gpu_sample("a")[Sensor::gpu]);
}

TEST(Nvml, ThatHangsHoldsUpNeitherTheReadingsOfTheCpuNorClosing) {
  const StartedCuda cuda;
  std::promise<void> release;
  static std::atomic<bool> hanging;
  install_gpus({{"a", [released = release.get_future().share()] {
                   hanging = true;
                   released.wait();
                   return 50U;
                 }}});
  Job job = quiet_job();
  ASSERT_TRUE(eventually([] { return hanging.load(); }));
  ASSERT_TRUE(eventually([&] { return job.status().hardware.contains("cpu"); }));
  const double first = job.status().hardware.at("cpu").mean;
  EXPECT_TRUE(eventually([&] { return job.status().hardware.at("cpu").mean != first; }));
  job.close();
  EXPECT_FALSE(job.status().hardware.contains("gpu"));
  release.set_value();
}

TEST(Nvml, ThatHangsLeavesNoOldReadingStanding) {
  std::promise<void> release;
  static std::atomic<bool> hang;
  install_gpus({{"a", [released = release.get_future().share()] {
                   if (hang) released.wait();
                   return 50U;
                 }}});
  HardwareSampler sampler;
  double now = 0;
  ASSERT_TRUE(
      eventually([&] { return sampler.sample(now += 0.01, "a")[Sensor::gpu].has_value(); }));
  hang = true;
  for (int second = 0; second < 7; ++second) sampler.sample(++now, "a");
  EXPECT_FALSE(sampler.sample(++now, "a")[Sensor::gpu]);
  release.set_value();
}

}  // namespace
}  // namespace rankbar::detail
