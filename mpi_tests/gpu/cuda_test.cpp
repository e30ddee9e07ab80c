#include "gpu/fixture.hpp"

namespace rankbar {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Each rank on its own.
Job lone_job() {
  Job job = Job::from_environment({.display = Display::off});
  // Loading a kernel may wait for the GPU, which these tests hold up.
  cuda::add(job.bar("first"), 0, world.stream);
  synchronize();
  return job;
}

TEST(CudaAdd, CountsWhenTheGpuGetsThereAndDoesNotWaitForIt) {
  Job job = lone_job();
  const Bar bar = job.bar("work");
  cuda::add(bar, 3, world.stream);
  Hold hold;
  cuda::add(bar, std::size_t{40}, world.stream);
  bar.add(500);
  EXPECT_TRUE(eventually([&] { return bar_of(job).count > 500; }));
  EXPECT_EQ(bar_of(job).count, 503);
  hold.release();
  EXPECT_TRUE(eventually([&] { return bar_of(job).count == 543; }));
  job.close();
}

TEST(CudaAdd, KeepsAFinishedPassRunningUntilTheGpuIsThrough) {
  Job job = lone_job();
  const Bar bar = job.bar("work", {.total = 7});
  Hold hold;
  cuda::add(bar, 7, world.stream);
  bar.finish();
  cuda::add(bar, 100, world.stream);
  EXPECT_EQ(std::tuple(bar_of(job).state, bar_of(job).count, bar_of(job).total),
            std::tuple(State::running, 0, 7));
  hold.release();
  EXPECT_TRUE(eventually([&] { return bar_of(job).state == State::done; }));
  EXPECT_EQ(bar_of(job).count, 7);
  job.close();
}

TEST(CudaAdd, KeepsPassesApartAndIsExactThoughTheGpuIsPassesBehind) {
  Job job = lone_job();
  Hold hold;
  cuda::add(job.bar("work"), 10, world.stream);
  const Bar second = job.bar("work");
  Hold further;
  cuda::add(second, 5, world.stream);
  const Bar witness = job.bar("witness");
  cuda::add(witness, 1, world.stream);
  witness.fail();
  hold.release();
  EXPECT_EQ(bar_of(job).count, 0);
  EXPECT_EQ(bar_of(job).previous.value_or(PassSummary{}).count, 10);
  job.close();
  EXPECT_EQ(bar_of(job).count, 5);
  EXPECT_EQ(bar_of(job, "witness").count, 0);  // a failed pass counts only finished work
}

TEST(CudaAdd, InAGraphCountsEachLaunchForThePassThatIsRunning) {
  Job job = Job::from_environment({.display = Display::off});
  Bar bar = job.bar("work");
  const Graph graph([&] { cuda::add(bar, 4, world.stream); });
  EXPECT_EQ(bar_of(job).count, 0);
  graph.launch(10);
  synchronize();
  EXPECT_EQ(bar_of(job).count, 40);

  bar = job.bar("work");
  Hold hold;
  graph.launch(3);
  bar.finish();
  hold.release();
  synchronize();
  job.close();
  EXPECT_EQ(std::pair(bar_of(job).pass, bar_of(job).count), std::pair(2L, 12L));
}

TEST(CudaAdd, InAGraphEndsItsPassOnceTheCountStandsStill) {
  Job job = lone_job();
  const Bar bar = job.bar("work");
  Graph([&] { cuda::add(bar, 4, world.stream); }).launch(2);
  synchronize();
  bar.finish();
  EXPECT_TRUE(eventually([&] { return bar_of(job).state == State::done; }));
  EXPECT_EQ(bar_of(job).count, 8);
  job.close();
}

TEST(CudaAdd, InAGraphThatOutlivesItsJobCountsForNoOther) {
  Job job = lone_job();
  const Graph graph([&] { cuda::add(job.bar("work"), 4, world.stream); });
  job.close();
  job = lone_job();
  const Bar bar = job.bar("work");
  cuda::add(bar, 1, world.stream);
  graph.launch(5);
  synchronize();
  job.close();
  EXPECT_EQ(bar_of(job).count, 1);
}

TEST(CudaAdd, IsExactOverSeveralStreamsAndThreadsAndManyBars) {
  Job job = lone_job();
  const Bar bar = job.bar("work");
  int device = 0;
  must(cudaGetDevice(&device));
  const auto count = [&] {
    cudaStream_t stream = nullptr;
    must(cudaSetDevice(device));
    must(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (int i = 0; i < 300; ++i) cuda::add(bar, 2, stream);
    must(cudaStreamSynchronize(stream));
    must(cudaStreamDestroy(stream));
  };
  std::thread other(count);
  count();
  other.join();
  EXPECT_EQ(bar_of(job).count, 1200);
  for (int i = 0; i < 1100; ++i) cuda::add(job.bar(std::to_string(i)), i + 1, world.stream);
  synchronize();
  EXPECT_EQ(std::pair(bar_of(job, "1099").count, bar_of(job, "1099").state),
            std::pair(1100L, State::done));
  job.close();
}

TEST(CudaAddOnDoubles, ZeroLoadsTheKernelAndCountsNothing) {
  const long launches = doubles::calls_of("cudaLaunchKernel");
  Job job = lone_job();
  EXPECT_EQ(doubles::calls_of("cudaLaunchKernel"), launches + 1);
  job.close();
  EXPECT_EQ(bar_of(job, "first").count, 0);
}

TEST(CudaAdd, WarnsOfANegativeCount) {
  EXPECT_THAT(warnings_of([] {
                Job job = lone_job();
                cuda::add(job.bar("work"), -2, world.stream);
                job.close();
                EXPECT_EQ(bar_of(job).count, 0);
              }),
              ElementsAre(HasSubstr("cuda::add of -2 is ignored")));
}

TEST(CudaAddOnDoubles, FallsBackOnTheHostWithOneWarningAndLeavesNoError) {
  EXPECT_THAT(warnings_of([] {
                Job job = lone_job();
                const Bar bar = job.bar("work");
                for (const char* call : {"cudaLaunchKernel", "cudaStreamIsCapturing", "none"}) {
                  doubles::fail_next(call);
                  cuda::add(bar, 5, world.stream);
                }
                EXPECT_EQ(cudaGetLastError(), cudaSuccess);
                synchronize();
                bar.finish();
                EXPECT_EQ(std::pair(bar_of(job).count, bar_of(job).state),
                          std::pair(15L, State::done));
                job.close();
              }),
              ElementsAre(HasSubstr("counting on the host instead")));
}

TEST(CudaAddOnDoubles, PinsItsMemoryAgainAfterAResetEvenDuringACapture) {
  Job job = lone_job();
  const Bar bar = job.bar("work");
  must(cudaDeviceReset());
  const long pinnings = doubles::calls_of("cudaHostRegister");
  const long waits = doubles::calls_of("cudaStreamSynchronize");
  Graph([&] { cuda::add(bar, 4, world.stream); }).launch(1);
  cuda::add(bar, 1, world.stream);
  EXPECT_TRUE(eventually([&] { return bar_of(job).count == 5; }));
  job.close();
  EXPECT_EQ(doubles::calls_of("cudaHostRegister"), pinnings + 1);
  EXPECT_EQ(doubles::calls_of("cudaStreamSynchronize"), waits);
}

TEST(CudaAddOnDoubles, LeavesCudaAloneForABarThatDoesNothing) {
  const long calls = doubles::calls_of("cudaThreadExchangeStreamCaptureMode");
  cuda::add(Job().bar("work"), 1, world.stream);
  EXPECT_EQ(doubles::calls_of("cudaThreadExchangeStreamCaptureMode"), calls);
}

TEST(RealGpu, HasItsUtilisationAndMemoryRead) {
  Job job = lone_job();
  EXPECT_TRUE(eventually([&] { return job.status().hardware.contains("gpu_memory"); }));
  EXPECT_GT(job.status().hardware["gpu_memory"].mean, 1e7);
  EXPECT_LE(job.status().hardware["gpu"].mean, 1);
  job.close();
}

}  // namespace
}  // namespace rankbar
