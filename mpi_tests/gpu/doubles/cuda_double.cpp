// The CUDA runtime, as far as rankbar and its tests use it, with its rules about graph capture.

#include <sys/prctl.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "gpu/doubles/device.hpp"
#include "gpu/doubles/doubles.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

using Works = std::vector<std::function<void()>>;
struct CUgraph_st : Works {};
struct CUgraphExec_st : Works {};
struct CUevent_st {
  std::shared_future<void> reached;
};

struct CUstream_st {
  ~CUstream_st() {
    push(nullptr);
    thread.join();
  }

  void push(std::function<void()> work) {
    const std::lock_guard lock(mutex);
    queue.push_back(std::move(work));
    pushed.notify_one();
  }

  std::shared_future<void> mark() {
    auto promise = std::make_shared<std::promise<void>>();
    std::shared_future<void> future = promise->get_future();
    push([promise] { promise->set_value(); });
    return future;
  }

  void serve() {
    prctl(PR_SET_NAME, "gpu");
    for (;;) {
      std::unique_lock lock(mutex);
      pushed.wait(lock, [&] { return !queue.empty(); });
      const std::function<void()> work = std::move(queue.front());
      queue.pop_front();
      lock.unlock();
      if (!work) return;
      work();
    }
  }

  std::unique_ptr<CUgraph_st> capture;
  std::mutex mutex;
  std::condition_variable pushed;
  std::deque<std::function<void()>> queue;
  std::thread thread{[this] { serve(); }};
};

namespace {

struct Runtime {
  std::mutex mutex;
  std::map<std::string, long> calls;
  std::set<std::string> doomed;
  std::map<char*, std::size_t> pinned;
  std::atomic<int> captures{0};
  std::atomic<bool> capture_spoiled{false};
};
Runtime& runtime = *new Runtime;  // rankbar's threads may outlast main()

thread_local cudaError_t last_error = cudaSuccess;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

cudaError_t failed(cudaError_t code = cudaErrorUnknown) { return last_error = code; }

CUstream_st& stream_of(cudaStream_t stream) {
  if (stream != nullptr) return *stream;
  static CUstream_st& by_default = *new CUstream_st;
  return by_default;
}

template <class Body>
cudaError_t call(const char* name, Body body) {
  if (!doubles::admit(name)) return failed();
  body();
  return cudaSuccess;
}

/// A call that is forbidden while any thread captures, unless this thread is in relaxed mode.
template <class Body>
cudaError_t unsafe_call(const char* name, Body body) {
  if (runtime.captures == 0 || capture_mode == cudaStreamCaptureModeRelaxed)
    return call(name, body);
  runtime.capture_spoiled = true;
  return failed(cudaErrorStreamCaptureUnsupported);
}

}  // namespace

long doubles::calls_of(const std::string& name) {
  const std::lock_guard lock(runtime.mutex);
  return runtime.calls[name];
}

void doubles::fail_next(const std::string& name) {
  const std::lock_guard lock(runtime.mutex);
  runtime.doomed.insert(name);
}

bool doubles::admit(const char* name) {
  std::array<char, 16> thread{};
  prctl(PR_GET_NAME, thread.data());
  if (std::strcmp(thread.data(), "rankbar") == 0) {
    std::printf("%s was called on rankbar's own thread\n", name);
    std::fflush(stdout);
    std::abort();
  }
  const std::lock_guard lock(runtime.mutex);
  ++runtime.calls[name];
  return runtime.doomed.erase(name) == 0;
}

cudaError_t doubles::enqueue(const char* name, cudaStream_t stream, std::function<void()> work) {
  return call(name, [&] {
    CUstream_st& into = stream_of(stream);
    into.capture ? into.capture->push_back(std::move(work)) : into.push(std::move(work));
  });
}

const char* cudaGetErrorString(cudaError_t /*code*/) { return "an error of the double's"; }
cudaError_t cudaPeekAtLastError() { return last_error; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, [&] { *count = 1; });
}
cudaError_t cudaGetDevice(int* device) {
  return call(__func__, [&] { *device = 0; });
}
cudaError_t cudaSetDevice(int device) {
  return device == 0 ? call(__func__, [] {}) : failed(cudaErrorInvalidDevice);
}
cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int /*device*/) {
  return call(__func__,
              [&] { std::snprintf(text, static_cast<std::size_t>(length), "0000:1B:00.0"); });
}
cudaError_t cudaDeviceReset() {
  return unsafe_call(__func__, [] {
    const std::lock_guard lock(runtime.mutex);
    runtime.pinned.clear();
  });
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return unsafe_call(__func__, [&] { *memory = std::memset(std::malloc(bytes), 0x5A, bytes); });
}
cudaError_t cudaFree(void* memory) {
  return unsafe_call(__func__, [&] { std::free(memory); });
}

cudaError_t cudaHostRegister(void* memory, size_t bytes, unsigned /*flags*/) {
  return unsafe_call(__func__, [&] {
    const std::lock_guard lock(runtime.mutex);
    runtime.pinned[static_cast<char*>(memory)] = bytes;
  });
}
cudaError_t cudaHostUnregister(void* memory) {
  return unsafe_call(__func__, [&] {
    const std::lock_guard lock(runtime.mutex);
    runtime.pinned.erase(static_cast<char*>(memory));
  });
}
cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  if (!doubles::admit(__func__)) return failed();
  const std::lock_guard lock(runtime.mutex);
  *device = host;
  for (const auto& [start, bytes] : runtime.pinned) {
    if (host >= start && host < start + bytes) return cudaSuccess;
  }
  return failed(cudaErrorInvalidValue);
}

cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t stream) {
  return doubles::enqueue(__func__, stream, [=] { std::memset(memory, byte, bytes); });
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind != cudaMemcpyHostToDevice) {
    return doubles::enqueue(__func__, stream, [=] { std::memcpy(to, from, bytes); });
  }
  // Pageable memory has been read by the time that the call returns.
  return doubles::enqueue(__func__, stream,
                          [to, staged = std::string(static_cast<const char*>(from), bytes)] {
                            staged.copy(static_cast<char*>(to), staged.size());
                          });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return call(__func__, [&] { *stream = new CUstream_st; });
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, [&] { delete stream; });
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return unsafe_call(__func__, [&] { stream_of(stream).mark().wait(); });
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return doubles::enqueue(__func__, stream, [=] { function(data); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call(__func__, [&] { *event = new CUevent_st; });
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__, [&] { delete event; });
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, [&] { event->reached = stream_of(stream).mark(); });
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return doubles::enqueue(__func__, stream, [reached = event->reached] { reached.wait(); });
}
cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (const cudaError_t code = unsafe_call(__func__, [] {})) return code;
  const bool reached =
      event->reached.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  return reached ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(__func__, [&] { std::swap(*mode, capture_mode); });
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(__func__, [&] {
    *status =
        stream_of(stream).capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  });
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  return call(__func__, [&] {
    stream->capture = std::make_unique<CUgraph_st>();
    ++runtime.captures;
  });
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = stream->capture.release();
  --runtime.captures;
  return runtime.capture_spoiled.exchange(false) ? failed(cudaErrorStreamCaptureInvalidated)
                                                 : cudaSuccess;
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* launchable, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  return call(__func__, [&] { *launchable = new CUgraphExec_st{*graph}; });
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return doubles::enqueue(__func__, stream, [works = Works(*graph)] {
    for (const auto& work : works) work();
  });
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call(__func__, [&] { delete graph; });
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  return call(__func__, [&] { delete graph; });
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
