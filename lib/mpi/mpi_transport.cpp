#include "mpi/mpi_transport.hpp"

#include <cstring>
#include <tuple>
#include <vector>

#include "mpi/handles.hpp"

namespace rankbar::detail {
namespace {

/// Of the one message that is ever sent: an empty one, which says that a rank has given up.
constexpr int abandon_tag = 1;

// NOLINTNEXTLINE(readability-non-const-parameter): MPI sets the signature
void merge_records(void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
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

Callers callers_at_this_thread_level() {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) return Callers::any_thread;
  return level == MPI_THREAD_SERIALIZED ? Callers::explicit_poll : Callers::joiner;
}

bool test(MPI_Request& request) {
  int done = 0;
  check(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
  return done != 0;
}

/// All that a pending operation refers to.
struct Channel {
  explicit Channel(MPI_Comm parent)
      : comm("MPI_Comm_dup", [&](MPI_Comm* made) { return MPI_Comm_dup(parent, made); }),
        // One element of a contiguous type is never split between calls of the op.
        type("MPI_Type_contiguous",
             [](MPI_Datatype* made) {
               const int code = MPI_Type_contiguous(sizeof(Record), MPI_BYTE, made);
               return code == MPI_SUCCESS ? MPI_Type_commit(made) : code;
             }),
        op("MPI_Op_create", [](MPI_Op* made) { return MPI_Op_create(merge_records, 1, made); }) {
    MPI_Comm_set_errhandler(comm.get(), MPI_ERRORS_RETURN);
    MPI_Comm_set_name(comm.get(), "rankbar");
  }

  Owned<MPI_Comm, MPI_Comm_free> comm;
  Owned<MPI_Datatype, MPI_Type_free> type;
  Owned<MPI_Op, MPI_Op_free> op;
  Pages own;
  Pages merged;
  MPI_Request round = MPI_REQUEST_NULL;
};

class MpiTransport : public Transport {
 public:
  explicit MpiTransport(MPI_Comm parent)
      : channel_(std::make_unique<Channel>(parent)), comm_(channel_->comm.get()) {
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  Callers callers() const override { return callers_; }

  void all_max(std::span<std::uint64_t> words) override {
    // Signed, since MPI libraries differ on the maximum of unsigned numbers with the top bit set.
    constexpr std::uint64_t sign = std::uint64_t{1} << 63;
    std::vector<std::uint64_t> own(words.begin(), words.end());
    for (std::uint64_t& word : own) word ^= sign;
    check(MPI_Allreduce(own.data(), words.data(), static_cast<int>(words.size()), MPI_INT64_T,
                        MPI_MAX, comm_),
          "MPI_Allreduce");
    for (std::uint64_t& word : words) word ^= sign;
  }

  void broadcast(std::span<std::byte> from_rank_0) override {
    check(MPI_Bcast(from_rank_0.data(), static_cast<int>(from_rank_0.size()), MPI_BYTE, 0, comm_),
          "MPI_Bcast");
  }

  std::string gather(std::span<const std::byte> own) override {
    std::string all(rank_ == 0 ? own.size() * static_cast<std::size_t>(size_) : 0, '\0');
    const auto count = static_cast<int>(own.size());
    check(MPI_Gather(own.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE, 0, comm_),
          "MPI_Gather");
    return all;
  }

  void start_round(Pages own) override {
    Channel& channel = *channel_;
    channel.own = std::move(own);
    channel.merged.resize(channel.own.size());
    check(MPI_Iallreduce(channel.own.data(), channel.merged.data(),
                         static_cast<int>(channel.own.size()), channel.type.get(), channel.op.get(),
                         comm_, &channel.round),
          "MPI_Iallreduce");
  }

  const Pages* poll_round() override {
    // A test may take only one step of the collective, and another costs less than a wake-up.
    for (int tests = 0; tests < 3; ++tests) {
      if (test(channel_->round)) return &channel_->merged;
    }
    throw_if_abandoned();
    return nullptr;
  }

  void abandon() noexcept override {
    const auto tell = [&](int rank) {
      MPI_Request request = MPI_REQUEST_NULL;
      if (MPI_Isend(nullptr, 0, MPI_BYTE, rank, abandon_tag, comm_, &request) == MPI_SUCCESS) {
        MPI_Request_free(&request);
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
    MPI_Message message = MPI_MESSAGE_NULL;
    check(MPI_Improbe(MPI_ANY_SOURCE, abandon_tag, comm_, &found, &message, MPI_STATUS_IGNORE),
          "MPI_Improbe");
    if (found == 0) return;
    // MPICH would deliver a message that is left over to the program's next MPI_Comm_dup.
    MPI_Mrecv(nullptr, 0, MPI_BYTE, &message, MPI_STATUS_IGNORE);
    peer_abandoned_ = true;
    throw PeerAbandoned();
  }

  std::unique_ptr<Channel> channel_;
  MPI_Comm comm_;
  const Callers callers_ = callers_at_this_thread_level();
  int rank_ = 0;
  int size_ = 0;
  bool peer_abandoned_ = false;
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(MPI_Comm comm) {
  return std::make_unique<MpiTransport>(comm);
}

}  // namespace rankbar::detail
