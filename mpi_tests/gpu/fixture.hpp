#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <rankbar/cuda.hpp>
#include <rankbar/nccl.hpp>

#include "gpu/doubles/doubles.hpp"
#include "gpu/world.hpp"
#include "support/eventually.hpp"

/// This rank's World. Every rank runs every test, and failures use EXPECT, since a rank that left
/// early would leave the others in a collective.
inline World world;

inline void synchronize() { must(cudaStreamSynchronize(world.stream)); }

/// Keeps the GPU from getting past this point of the stream, until the end of the scope.
class Hold {
 public:
  Hold() { must(cudaLaunchHostFunc(world.stream, wait, new std::shared_ptr(released_))); }
  Hold(const Hold&) = delete;
  ~Hold() { release(); }
  void release() { *released_ = true; }

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;
  static void wait(void* flag) {
    const std::unique_ptr<Flag> released(static_cast<Flag*>(flag));
    eventually([&] { return (*released)->load(); });
  }

  Flag released_ = std::make_shared<std::atomic<bool>>(false);
};

/// What `record` puts into the stream, captured in the strictest mode.
class Graph {
 public:
  template <class Record>
  explicit Graph(Record record) {
    cudaGraph_t graph = nullptr;
    must(cudaStreamBeginCapture(world.stream, cudaStreamCaptureModeGlobal));
    record();
    must(cudaStreamEndCapture(world.stream, &graph));
    must(cudaGraphInstantiate(&launchable_, graph, 0));
    must(cudaGraphDestroy(graph));
  }
  Graph(const Graph&) = delete;
  ~Graph() { must(cudaGraphExecDestroy(launchable_)); }

  void launch(int times) const {
    for (int i = 0; i < times; ++i) must(cudaGraphLaunch(launchable_, world.stream));
  }

 private:
  cudaGraphExec_t launchable_ = nullptr;
};

/// The bar's status; empty until the bar appears in the job's Status.
inline rankbar::BarStatus bar_of(const rankbar::Job& job, const std::string& name = "work") {
  for (const rankbar::BarStatus& bar : job.status().bars) {
    if (bar.name == name) return bar;
  }
  return {};
}

/// The lines that rankbar writes while `body` joins and closes a Job with no display.
template <class Body>
std::vector<std::string> warnings_of(Body body) {
  testing::internal::CaptureStderr();
  body();
  std::istringstream all(testing::internal::GetCapturedStderr());
  std::vector<std::string> lines;
  for (std::string line; std::getline(all, line);) {
    if (line.find(" rankbar: ") != std::string::npos) lines.push_back(line);
  }
  return lines;
}
