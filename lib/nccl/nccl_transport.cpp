#include "nccl/nccl_transport.hpp"

#include <algorithm>
#include <exception>
#include <tuple>

#include "nccl/side_comm.hpp"
#include "nccl/workspace.hpp"

namespace rankbar::detail {
namespace {

// For the handshake: a path, or a host and a pid from each rank.
constexpr std::size_t scratch_for_all = 65536;
constexpr std::size_t scratch_for_each = 128;

class NcclTransport : public StreamTransport {
 public:
  NcclTransport(ncclComm_t parent, double timeout) : timeout_(timeout) {
    check(ncclCommUserRank(parent, &rank_), "ncclCommUserRank");
    check(ncclCommCount(parent, &size_), "ncclCommCount");
    check(ncclCommCuDevice(parent, &device_), "ncclCommCuDevice");
  }

  /// Collective, even on a rank where it fails. Returns whether all ranks succeeded.
  bool open(ncclComm_t parent) {
    const OnDevice on(device_);
    bus_id_ = bus_id_of(device_);
    std::exception_ptr fault;
    try {
      space_ = std::make_unique<Workspace>(scratch_bytes());
    } catch (const std::exception&) {
      fault = std::current_exception();
    }
    try {
      const int willing = comm_.split(parent, rank_, !fault);
      if (fault) std::rethrow_exception(fault);
      return willing == size_;
    } catch (const std::exception&) {
      comm_.abort();
      throw;
    }
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  Callers callers() const override { return Callers::any_thread; }
  StagingBuffer& staging() override { return space_->staging(); }
  std::string bus_id() const override { return bus_id_; }
  Stream own_stream() override { return space_->stream(); }

  void all_max(std::span<std::uint64_t> words) override {
    in_scratch("ncclAllReduce", std::as_writable_bytes(words), [&](void* data, ncclComm_t comm) {
      return ncclAllReduce(data, data, words.size(), ncclUint64, ncclMax, comm, space_->stream());
    });
  }

  void broadcast(std::span<std::byte> from_rank_0) override {
    in_scratch("ncclBroadcast", from_rank_0, [&](void* data, ncclComm_t comm) {
      return ncclBroadcast(data, data, from_rank_0.size(), ncclUint8, 0, comm, space_->stream());
    });
  }

  /// Called once, at the join. An allgather, since sends would connect rank 0 to every rank.
  std::string gather(std::span<const std::byte> own) override {
    std::string all(own.size() * static_cast<std::size_t>(size_), '\0');
    const auto bytes = std::as_writable_bytes(std::span(all));
    const std::size_t offset = own.size() * static_cast<std::size_t>(rank_);
    std::ranges::copy(own, bytes.subspan(offset).begin());
    in_scratch("ncclAllGather", bytes, [&](std::byte* data, ncclComm_t comm) {
      return ncclAllGather(data + offset, data, own.size(), ncclUint8, comm, space_->stream());
    });
    return rank_ == 0 ? all : "";
  }

  void check_health() override {
    const ncclResult_t state = comm_.state();
    if (state == ncclRemoteError && rank_ != 0) throw PeerAbandoned();
    if (state != ncclInProgress) check(state, "rankbar's NCCL communicator");
  }

  bool capturing(Stream stream) override {
    const OnDevice on(device_);
    return is_capturing(static_cast<cudaStream_t>(stream));
  }

  void enqueue(Stream given, PeriodProposal proposal) override {
    const OnDevice on(device_);
    auto* const stream = static_cast<cudaStream_t>(given);
    DeviceBuffer* const buffer = space_->buffer();
    check(cudaStreamWaitEvent(stream, space_->done(), 0), "cudaStreamWaitEvent");
    check(launch_copy_in(space_->device_staging(), buffer, proposal, stream), "launching a kernel");
    comm_.run("ncclAllReduce", [&](ncclComm_t comm) {
      StagingBuffer::Word* const sums = &buffer->packed[PackedRecord::peak_words];
      ncclResult_t code = ncclGroupStart();
      if (code != ncclSuccess) return code;
      code = ncclAllReduce(buffer, buffer, DeviceBuffer::peak_words, ncclUint64, ncclMax, comm,
                           stream);
      if (code == ncclSuccess) {
        code =
            ncclAllReduce(sums, sums, DeviceBuffer::sum_words, ncclFloat64, ncclSum, comm, stream);
      }
      const ncclResult_t ending =
          ncclGroupEnd();  // or the application's calls would join the group
      return code == ncclSuccess ? ending : code;
    });
    check(launch_copy_out(space_->device_staging(), buffer, proposal, size_, stream),
          "launching a kernel");
    check(cudaEventRecord(space_->done(), stream), "cudaEventRecord");
  }

  bool idle() override {
    const CudaStateGuard guard;
    const cudaError_t code = cudaEventQuery(space_->done());
    if (code != cudaErrorNotReady) check(code, "cudaEventQuery");
    return code == cudaSuccess;
  }

  void release() noexcept override {
    const CudaStateGuard guard;
    comm_.destroy();
    space_.reset();
  }

  void abandon() noexcept override {
    cudaSetDevice(device_);  // a new thread would start a context on the first GPU
    const CudaStateGuard guard;
    comm_.abort();
  }

  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;
  /// Leaks the workspace unless `release` was called: queued kernels may still use it at any time.
  ~NcclTransport() override { std::ignore = space_.release(); }

 private:
  std::size_t scratch_bytes() const {
    return scratch_for_all + scratch_for_each * static_cast<std::size_t>(size_);
  }

  /// Runs a collective on a copy of the bytes, and waits for it.
  template <class Collective>
  void in_scratch(const char* name, std::span<std::byte> bytes, Collective collective) {
    if (bytes.empty()) return;
    if (bytes.size() > scratch_bytes()) throw std::runtime_error("a setting is too long to send");
    const OnDevice on(device_);
    const auto copy = [&](void* to, const void* from, cudaMemcpyKind kind) {
      check(cudaMemcpyAsync(to, from, bytes.size(), kind, space_->stream()), "cudaMemcpyAsync");
      check(cudaStreamSynchronize(space_->stream()), "cudaStreamSynchronize");
    };
    copy(space_->scratch(), bytes.data(), cudaMemcpyHostToDevice);
    comm_.run(name, [&](ncclComm_t comm) { return collective(space_->scratch(), comm); });
    check(cudaEventRecord(space_->done(), space_->stream()), "cudaEventRecord");
    wait_until_idle(*this, timeout_);
    copy(bytes.data(), space_->scratch(), cudaMemcpyDeviceToHost);
  }

  const double timeout_;  // for each collective of the handshake
  int rank_ = 0;
  int size_ = 0;
  int device_ = 0;
  std::string bus_id_;
  SideComm comm_;
  std::unique_ptr<Workspace> space_;
};

}  // namespace

std::shared_ptr<StreamTransport> make_nccl_transport(ncclComm_t comm, double timeout) {
  auto transport = std::make_shared<NcclTransport>(comm, timeout);
  if (transport->open(comm)) return transport;
  transport->release();
  return nullptr;
}

}  // namespace rankbar::detail
