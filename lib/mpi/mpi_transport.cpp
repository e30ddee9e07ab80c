#include "mpi/mpi_transport.hpp"

#include <cstring>
#include <list>
#include <set>
#include <tuple>
#include <vector>

#include "mpi/handles.hpp"

namespace rankbar::detail {
namespace {

constexpr int message_tag = 1;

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

struct Message {
  std::string bytes;
  int to = 0;
  MPI_Request request = MPI_REQUEST_NULL;
};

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
  std::list<Message> sends;
  std::list<Message> receives;
};

class MpiTransport : public Transport {
 public:
  explicit MpiTransport(MPI_Comm parent)
      : channel_(std::make_unique<Channel>(parent)), comm_(channel_->comm.get()) {
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }

  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    if (!channel_) return;
    // After the last round every send has completed, but its last bytes may still be on their way.
    channel_->receives.splice(channel_->receives.end(), channel_->sends);
    for (Message& message : channel_->receives) MPI_Wait(&message.request, MPI_STATUS_IGNORE);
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
    return nullptr;
  }

  bool is_sending_to(int rank) const override { return sending_to_.contains(rank); }

  void send(int to, std::string bytes) override {
    sending_to_.insert(to);
    // A synchronous send completes only when it has been received. That bounds what piles up, and
    // tells closing when none is left: MPICH would deliver it to the program's next MPI_Comm_dup.
    Message& message = channel_->sends.emplace_back(Message{std::move(bytes), to});
    check(MPI_Issend(message.bytes.data(), static_cast<int>(message.bytes.size()), MPI_BYTE, to,
                     message_tag, comm_, &message.request),
          "MPI_Issend");
  }

  std::optional<std::string> receive() override {
    // A probe that finds nothing may be what brings the message in.
    if (!probe() && (rank_ == 0 || callers_ != Callers::any_thread)) probe();
    std::list<Message>& messages = channel_->receives;
    for (auto message = messages.begin(); message != messages.end(); ++message) {
      if (!test(message->request)) continue;
      std::string bytes = std::move(message->bytes);
      messages.erase(message);
      return bytes;
    }
    return std::nullopt;
  }

  std::size_t in_flight() override {
    channel_->sends.remove_if([&](Message& message) {
      const bool done = test(message.request);
      if (done) sending_to_.erase(sending_to_.find(message.to));
      return done;
    });
    return channel_->sends.size() + channel_->receives.size();
  }

  void abandon() noexcept override {
    const auto tell = [&](int rank) {
      MPI_Request request = MPI_REQUEST_NULL;
      if (MPI_Isend(nullptr, 0, MPI_BYTE, rank, message_tag, comm_, &request) == MPI_SUCCESS) {
        MPI_Request_free(&request);
      }
    };
    if (rank_ != 0 && !peer_abandoned_) tell(0);
    for (int rank = 1; rank_ == 0 && rank < size_; ++rank) tell(rank);
    // A nonblocking collective can be neither cancelled nor freed, so its buffers stay for good.
    std::ignore = channel_.release();
  }

 private:
  /// Starts to receive a message if one has come. Waiting for the rest of it could mean waiting for
  /// its sender's next MPI call.
  bool probe() {
    int found = 0;
    MPI_Message handle = MPI_MESSAGE_NULL;
    MPI_Status status;
    check(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm_, &found, &handle, &status), "MPI_Improbe");
    if (found == 0) return false;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    Message& message = channel_->receives.emplace_back(
        Message{std::string(static_cast<std::size_t>(length), '\0')});
    check(MPI_Imrecv(message.bytes.data(), length, MPI_BYTE, &handle, &message.request),
          "MPI_Imrecv");
    if (length == 0) {  // from `abandon`
      peer_abandoned_ = true;
      throw PeerAbandoned();
    }
    return true;
  }

  std::unique_ptr<Channel> channel_;
  MPI_Comm comm_;
  const Callers callers_ = callers_at_this_thread_level();
  int rank_ = 0;
  int size_ = 0;
  bool peer_abandoned_ = false;
  std::multiset<int> sending_to_;  // a rank for each message that has yet to be received
};

}  // namespace

std::unique_ptr<Transport> make_mpi_transport(MPI_Comm comm) {
  return std::make_unique<MpiTransport>(comm);
}

}  // namespace rankbar::detail
