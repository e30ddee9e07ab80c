#include "mpi/mpi_transport.hpp"

#include <cstring>
#include <tuple>
#include <vector>

namespace rankbar::detail {
namespace {

/// Of the one message that is ever sent: an empty one, which says that a rank has given up.
constexpr int abandon_tag = 1;
constexpr void* no_buffer = nullptr;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature
void merge_records(void* in, void* in_out, int* count, MpiHandle* /*type*/) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(*count); ++i) {
    // MPI's own buffers need not be aligned for a Record.
    std::array<Record, 2> records;
    char* target = static_cast<char*>(in_out) + i * sizeof(Record);
    std::memcpy(records.data(), target, sizeof(Record));
    std::memcpy(&records[1], static_cast<const char*>(in) + i * sizeof(Record), sizeof(Record));
    merge(records[0], records[1]);
    std::memcpy(target, records.data(), sizeof(Record));
  }
}

Callers callers_at_thread_level_of(const MpiLibrary& mpi) {
  const int level = mpi_ask(mpi.Query_thread);
  if (level == mpi.thread_multiple) return Callers::any_thread;
  return level == mpi.thread_serialized ? Callers::explicit_poll : Callers::joiner;
}

/// All that a pending operation refers to.
struct Channel {
  Channel(const MpiLibrary& mpi, MpiHandle parent)
      : comm(mpi, "MPI_Comm_dup", mpi.Comm_dup, mpi.Comm_free, parent),
        // One element of a contiguous type is never split between calls of the op.
        type(mpi, "MPI_Type_contiguous", mpi.Type_contiguous, mpi.Type_free,
             static_cast<int>(sizeof(Record)), mpi.byte),
        op(mpi, "MPI_Op_create", mpi.Op_create, mpi.Op_free, &merge_records, /*commutes=*/1),
        round(mpi.request_null) {
    check(mpi, mpi_call(mpi.Type_commit, type.address()), "MPI_Type_commit");
    mpi_call(mpi.Comm_set_errhandler, comm.get(), mpi.errors_return);
    mpi_call(mpi.Comm_set_name, comm.get(), "rankbar");
  }

  OwnedHandle comm;
  OwnedHandle type;
  OwnedHandle op;
  Pages own;
  Pages merged;
  MpiHandle round;
};

class MpiTransport : public Transport {
 public:
  MpiTransport(const MpiLibrary& mpi, MpiHandle parent)
      : mpi_(mpi), channel_(std::make_unique<Channel>(mpi, parent)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  Callers callers() const override { return callers_; }

  void all_max(std::span<std::uint64_t> words) override {
    // Signed, since MPI libraries differ on the maximum of unsigned numbers with the top bit set.
    constexpr std::uint64_t sign = std::uint64_t{1} << 63;
    std::vector<std::uint64_t> own(words.begin(), words.end());
    for (std::uint64_t& word : own) word ^= sign;
    check(mpi_,
          mpi_call(mpi_.Allreduce, own.data(), words.data(), static_cast<int>(words.size()),
                   mpi_.int64, mpi_.max, comm_),
          "MPI_Allreduce");
    for (std::uint64_t& word : words) word ^= sign;
  }

  void broadcast(std::span<std::byte> from_rank_0) override {
    check(mpi_,
          mpi_call(mpi_.Bcast, from_rank_0.data(), static_cast<int>(from_rank_0.size()), mpi_.byte,
                   0, comm_),
          "MPI_Bcast");
  }

  std::string gather(std::span<const std::byte> own) override {
    std::string all(rank_ == 0 ? own.size() * static_cast<std::size_t>(size_) : 0, '\0');
    const auto count = static_cast<int>(own.size());
    check(
        mpi_,
        mpi_call(mpi_.Gather, own.data(), count, mpi_.byte, all.data(), count, mpi_.byte, 0, comm_),
        "MPI_Gather");
    return all;
  }

  void start_round(Pages own) override {
    Channel& channel = *channel_;
    channel.own = std::move(own);
    channel.merged.resize(channel.own.size());
    check(mpi_,
          mpi_call(mpi_.Iallreduce, channel.own.data(), channel.merged.data(),
                   static_cast<int>(channel.own.size()), channel.type.get(), channel.op.get(),
                   comm_, &channel.round),
          "MPI_Iallreduce");
  }

  const Pages* poll_round() override {
    // A test may take only one step of the collective, and another costs less than a wake-up.
    for (int tests = 0; tests < 3; ++tests) {
      int done = 0;
      check(mpi_, mpi_call(mpi_.Test, &channel_->round, &done, &status_), "MPI_Test");
      if (done != 0) return &channel_->merged;
    }
    throw_if_abandoned();
    return nullptr;
  }

  void abandon() noexcept override {
    const auto tell = [&](int rank) {
      MpiHandle request = 0;
      if (mpi_call(mpi_.Isend, no_buffer, 0, mpi_.byte, rank, abandon_tag, comm_, &request) ==
          mpi_success) {
        mpi_call(mpi_.Request_free, &request);
      }
    };
    if (rank_ != 0 && !peer_abandoned_) tell(0);
    for (int rank = 1; rank_ == 0 && rank < size_; ++rank) tell(rank);
    // A nonblocking collective can be neither cancelled nor freed, so its buffers stay for good.
    std::ignore = channel_.release();
  }

 private:
  void throw_if_abandoned() {
    int found = 0;
    MpiHandle message = 0;
    check(mpi_,
          mpi_call(mpi_.Improbe, mpi_.any_source, abandon_tag, comm_, &found, &message, &status_),
          "MPI_Improbe");
    if (found == 0) return;
    // MPICH would deliver a message that is left over to the program's next MPI_Comm_dup.
    mpi_call(mpi_.Mrecv, no_buffer, 0, mpi_.byte, &message, &status_);
    peer_abandoned_ = true;
    throw PeerAbandoned();
  }

  const MpiLibrary mpi_;
  std::unique_ptr<Channel> channel_;
  const MpiHandle comm_ = channel_->comm.get();
  const Callers callers_ = callers_at_thread_level_of(mpi_);
  const int rank_ = mpi_ask(mpi_.Comm_rank, comm_);
  const int size_ = mpi_ask(mpi_.Comm_size, comm_);
  MpiStatus status_{};  // never read
  bool peer_abandoned_ = false;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(const MpiLibrary& mpi, MpiHandle comm) {
  return std::make_unique<MpiTransport>(mpi, comm);
}

}  // namespace rankbar::detail
