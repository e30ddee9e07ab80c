#pragma once

// A softmax over the next byte for each byte, trained by gradient descent with AdaGrad's step
// sizes.

#include <algorithm>
#include <cmath>
#include <string>

#include "meeting.hpp"

inline constexpr unsigned bytes = 256;
inline constexpr unsigned weights = bytes * bytes;

/// All that the model keeps on the GPU.
struct State {
  struct Totals {
    float loss;
    float pairs;
    float batches;  // ranks that had one
  };
  /// Summed over the ranks at each step.
  struct Shared {
    float gradient[weights];
    Totals totals;
  } shared;
  float logits[weights];
  float squares[weights];  // of all gradients so far
  unsigned char text[1 << 16];
};

#define FOR_EACH(i, count) \
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

static __global__ void count_pairs(State* state, unsigned length) {
  FOR_EACH(i, length) {
    if (i == 0) state->shared.totals.batches = 1;
    if (i > 0) atomicAdd(&state->shared.gradient[state->text[i - 1] * bytes + state->text[i]], 1.F);
  }
}

/// Turns each row's counts into the gradient of its loss.
static __global__ void differentiate(State* state) {
  FOR_EACH(row, bytes) {
    const float* logits = &state->logits[row * bytes];
    float* counts = &state->shared.gradient[row * bytes];
    float pairs = 0;
    float scale = 0;
    float loss = 0;
    for (unsigned next = 0; next < bytes; ++next) {
      pairs += counts[next];
      scale += expf(logits[next]);
    }
    for (unsigned next = 0; pairs > 0 && next < bytes; ++next) {
      loss += counts[next] * (logf(scale) - logits[next]);
      counts[next] = pairs * expf(logits[next]) / scale - counts[next];
    }
    atomicAdd(&state->shared.totals.loss, loss);
    atomicAdd(&state->shared.totals.pairs, pairs);
  }
}

static __global__ void descend(State* state) {
  FOR_EACH(i, weights) {
    const float gradient = state->shared.gradient[i];
    state->squares[i] += gradient * gradient;
    state->logits[i] -= 0.5F * gradient / sqrtf(state->squares[i] + 1e-8F);
  }
}

class Model {
 public:
  using Totals = State::Totals;

  Model(ncclComm_t comm, cudaStream_t stream) : comm_(comm), stream_(stream) {
    check(cudaMalloc(reinterpret_cast<void**>(&state_), sizeof(State)));
    check(cudaMemsetAsync(state_, 0, sizeof(State), stream_));
  }
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() { cudaFree(state_); }

  /// One step of all ranks. It only enqueues the work.
  void learn(const std::string& text) {
    State::Shared* const shared = &state_->shared;
    check(cudaMemsetAsync(shared, 0, sizeof *shared, stream_));
    for (std::size_t at = 0; at < text.size(); at += sizeof state_->text - 1) {
      const std::size_t length = std::min(text.size() - at, sizeof state_->text);
      check(cudaMemcpyAsync(state_->text, &text[at], length, cudaMemcpyHostToDevice, stream_));
      launch(count_pairs, static_cast<unsigned>(length));
    }
    launch(differentiate);
    check(ncclAllReduce(shared, shared, sizeof *shared / sizeof(float), ncclFloat32, ncclSum, comm_,
                        stream_));
    launch(descend);
  }

  /// Of the latest step, over all ranks. Waits for the GPU.
  Totals totals() const {
    Totals totals{};
    check(cudaMemcpyAsync(&totals, &state_->shared.totals, sizeof totals, cudaMemcpyDeviceToHost,
                          stream_));
    check(cudaStreamSynchronize(stream_));
    return totals;
  }

 private:
  template <class... Arguments>
  void launch(void (*kernel)(State*, Arguments...), Arguments... arguments) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(64);
    config.blockDim = dim3(128);
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, state_, arguments...));
  }

  ncclComm_t comm_;
  cudaStream_t stream_;
  State* state_ = nullptr;
};
