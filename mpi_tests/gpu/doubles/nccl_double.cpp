// NCCL between the processes of one machine, through a mapped file. As with the real one, a
// collective holds up its stream until every rank has come to it or its own rank has aborted.

#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "gpu/doubles/device.hpp"
#include "gpu/doubles/doubles.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace doubles {

struct Offer {
  std::array<std::size_t, 2> shape;  // differs if ranks call different collectives
  std::array<std::byte, 1 << 19> bytes;
};

struct RankSlot {
  std::atomic<long> collectives;
  std::array<Offer, 2> offers;  // no rank is more than one collective ahead of another
};
using Table = std::array<RankSlot, 8>;

struct Member {
  Member(std::string file, int own_rank, int ranks)
      : path(std::move(file)), rank(own_rank), size(ranks) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT, 0600);
    if (ftruncate(descriptor, sizeof(Table)) != 0) std::abort();
    table = static_cast<Table*>(
        mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0));
    close(descriptor);
    meet(0, nullptr, 0);
    unlink(path.c_str());
  }
  Member(const Member&) = delete;
  ~Member() { munmap(table, sizeof(Table)); }

  /// Every rank's bytes, or nothing if this rank aborts first.
  std::vector<const std::byte*> meet(std::size_t kind, const void* own, std::size_t bytes) {
    const std::span slots(table->data(), static_cast<std::size_t>(size));
    RankSlot& slot = slots[static_cast<std::size_t>(rank)];
    const long number = slot.collectives + 1;
    const auto side = static_cast<std::size_t>(number % 2);
    if (bytes > sizeof(Offer::bytes)) std::abort();
    if (aborted) return {};
    if (must_fail) {
      error = ncclSystemError;
    } else {
      slot.offers[side].shape = {kind, bytes};
      std::copy_n(static_cast<const std::byte*>(own), bytes, slot.offers[side].bytes.begin());
      slot.collectives = number;
    }
    std::vector<const std::byte*> all;
    for (const RankSlot& other : slots) {
      for (int tries = 0; other.collectives < number; ++tries) {
        if (aborted) return {};
        std::this_thread::sleep_for(std::chrono::microseconds(std::min(1000, 10 + tries)));
      }
      if (other.offers[side].shape != std::array{kind, bytes}) {
        std::puts("the ranks are in different collectives");
        std::fflush(stdout);
        std::abort();
      }
      all.push_back(other.offers[side].bytes.data());
    }
    return all;
  }

  const std::string path;
  const int rank;
  const int size;
  Table* table = nullptr;
  int splits = 0;
  std::atomic<int> threads_inside{0};
  std::atomic<bool> must_fail{false};
  std::atomic<bool> aborted{false};
  std::atomic<ncclResult_t> error{ncclSuccess};
};

}  // namespace doubles

namespace {

using doubles::Member;

std::weak_ptr<Member> newest;

thread_local int group_depth = 0;
thread_local std::vector<std::function<void()>> grouped;

/// NCCL allows one thread at a time in the calls of a communicator.
class InsideNccl {
 public:
  explicit InsideNccl(std::shared_ptr<Member> member) : member_(std::move(member)) {
    if (member_->threads_inside++ == 0) return;
    std::puts("two threads are inside NCCL on one communicator");
    std::fflush(stdout);
    std::abort();
  }
  InsideNccl(const InsideNccl&) = delete;
  ~InsideNccl() { --member_->threads_inside; }

 private:
  std::shared_ptr<Member> member_;
};

ncclResult_t collective(const char* name, const std::shared_ptr<Member>& member,
                        cudaStream_t stream, const std::function<void()>& work) {
  const InsideNccl inside(member);
  if (!doubles::admit(name)) return ncclInternalError;
  grouped.emplace_back([=] { doubles::enqueue("a kernel of NCCL's", stream, work); });
  ++group_depth;
  return ncclGroupEnd();
}

template <class T>
void reduce(const std::vector<const std::byte*>& all, void* to, std::size_t count, ncclRedOp_t op) {
  const std::span result(static_cast<T*>(to), count);
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const auto* theirs = reinterpret_cast<const T*>(all[rank]);
    for (std::size_t i = 0; i < count; ++i) {
      if (rank == 0) {
        result[i] = theirs[i];
      } else {
        result[i] = op == ncclMax ? std::max(result[i], theirs[i]) : result[i] + theirs[i];
      }
    }
  }
}

}  // namespace

struct ncclComm {
  std::shared_ptr<Member> member;
};

void doubles::break_network() {
  if (const auto member = newest.lock()) member->must_fail = true;
}

const char* ncclGetErrorString(ncclResult_t /*code*/) { return "an error of the double's"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::string name = "nccl-double-" + std::to_string(std::random_device()());
  *id = {};
  name.copy(id->internal, sizeof id->internal - 1);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int size, ncclUniqueId id, int rank) {
  *comm = new ncclComm{
      std::make_shared<Member>(std::filesystem::temp_directory_path() / id.internal, rank, size)};
  return ncclSuccess;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int /*key*/, ncclComm_t* made,
                           ncclConfig_t* config) {
  if (!doubles::admit(__func__)) return ncclSystemError;
  if (config->maxCTAs != 1) return ncclInvalidArgument;
  Member& parent = *comm->member;
  int rank = 0;
  int size = 0;
  int other = 0;
  for (const std::byte* theirs : parent.meet(1, &color, sizeof color)) {
    if (other++ == parent.rank) rank = size;
    if (std::memcmp(theirs, &color, sizeof color) == 0) ++size;
  }
  const std::string path = parent.path + "." + std::to_string(++parent.splits);
  *made = nullptr;
  if (color == NCCL_SPLIT_NOCOLOR) return ncclSuccess;
  *made = new ncclComm{std::make_shared<Member>(path, rank, size)};
  newest = (*made)->member;
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  doubles::admit(__func__);
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  doubles::admit(__func__);
  const InsideNccl inside(comm->member);
  comm->member->aborted = true;
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  const InsideNccl inside(comm->member);
  std::this_thread::yield();
  *error = comm->member->error;
  return ncclSuccess;
}

// NOLINTBEGIN(misc-misplaced-const): as nccl.h has them
ncclResult_t ncclCommCount(const ncclComm_t comm, int* size) {
  *size = comm->member->size;
  return ncclSuccess;
}
ncclResult_t ncclCommUserRank(const ncclComm_t comm, int* rank) {
  *rank = comm->member->rank;
  return ncclSuccess;
}
ncclResult_t ncclCommCuDevice(const ncclComm_t /*comm*/, int* device) {
  *device = 0;
  return ncclSuccess;
}
// NOLINTEND(misc-misplaced-const)

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (--group_depth > 0) return ncclSuccess;
  for (const auto& launch : std::exchange(grouped, {})) launch();
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const bool known = type == ncclUint64 || type == ncclFloat64 || type == ncclFloat32;
  if (!known || (op != ncclSum && op != ncclMax)) return ncclInvalidArgument;
  return collective(__func__, comm->member, stream, [=, member = comm->member] {
    const auto kind = 100 + 10 * static_cast<std::size_t>(type) + static_cast<std::size_t>(op);
    const auto all = member->meet(kind, from, count * (type == ncclFloat32 ? 4 : 8));
    if (type == ncclUint64) reduce<std::uint64_t>(all, to, count, op);
    if (type == ncclFloat64) reduce<double>(all, to, count, op);
    if (type == ncclFloat32) reduce<float>(all, to, count, op);
  });
}

ncclResult_t ncclBroadcast(const void* from, void* to, size_t bytes, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclUint8) return ncclInvalidArgument;
  return collective(__func__, comm->member, stream, [=, member = comm->member] {
    const auto all = member->meet(2, from, bytes);
    if (!all.empty()) std::memcpy(to, all.at(static_cast<std::size_t>(root)), bytes);
  });
}

ncclResult_t ncclAllGather(const void* from, void* to, size_t bytes, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  if (type != ncclUint8) return ncclInvalidArgument;
  return collective(__func__, comm->member, stream, [=, member = comm->member] {
    auto* next = static_cast<std::byte*>(to);
    for (const std::byte* theirs : member->meet(3, from, bytes))
      next = std::copy_n(theirs, bytes, next);
  });
}

// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
