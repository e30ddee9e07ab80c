#pragma once

// The two-way channel: a request goes to all ranks, and each sends an answer of any size back.
// Neither travels in the Record, so a job pays for them only when somebody asks.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rankbar::detail {

enum class RequestKind : std::uint64_t {
  rank_row,       // answered with a RankRow
  stacks,         // answered with a RankStack; with a `value` of 1, a thread may be stopped for it
  stop,           // from `rankbar stop`; rank 0 answers whether the program calls should_stop
  abort,          // the rank is to exit at `value`, a Unix time in milliseconds
  stop_proposal,  // answered with a call of should_stop, at or after `value`, that the rank won't
                  // pass
  stop_commit     // all ranks stop at the call `value`
};

/// A channel holds only the latest request. The agreement on a stop therefore has channels of its
/// own, in which no question can take its place.
enum class Topic { questions, stop };

struct Request {
  std::uint64_t id = 0;  // random for a question, and rising for a stop
  RequestKind kind = RequestKind::rank_row;
  /// In a large job only some ranks are asked for their stacks. These are among them.
  std::array<int, 16> named{};
  std::int64_t value = 0;
  double open_for = 0;  // of a stop proposal: rank 0 commits it within these seconds, or never

  /// With a new id. Takes as many of the `named` ranks as there is room for.
  static Request make(RequestKind kind, std::span<const int> named = {});
  bool asks(int rank, int ranks) const;
  /// In ascending order.
  std::vector<int> asked_ranks(int ranks) const;
};

struct Answer {
  std::uint64_t request = 0;
  int rank = 0;
  int pid = 0;
  std::string host;
  /// Its type follows from the request's kind. Empty if the rank has not answered, and rank 0 only
  /// says where it runs.
  std::string payload;
};

/// Calls may throw std::runtime_error.
class RequestChannel {
 public:
  virtual ~RequestChannel() = default;
  virtual bool may_block() const { return true; }

  // For whoever asks.
  virtual void send_request(const Request& request) = 0;
  /// What has arrived since the last call. It may also hold earlier answers, to any request.
  virtual std::vector<Answer> receive_answers() = 0;

  // For the ranks.
  /// How long after its last look a rank should look for a request again. It never blocks.
  virtual double check_period(double usual) const { return usual; }
  /// The latest request. It may be one that an earlier call has returned.
  virtual std::optional<Request> receive_request() = 0;
  /// Replaces what `rank` sent before. Rank 0 also passes on the answers of other ranks.
  virtual void send_answers(int rank, const std::vector<Answer>& answers) = 0;
};

/// Seconds after a request for which its answers are collected.
inline constexpr double longest_wait_for_answers = 30;

/// Seconds that a request gets before one of another kind takes its place.
inline constexpr double shortest_turn = 3;

/// Seconds between a rank's checks of a store for a request. All ranks, or all tasks of an array,
/// together make at most 50 a second.
double request_period(std::int64_t processes);

std::string encode(const Request& request);
std::string encode(const std::vector<Answer>& answers);
// These throw std::runtime_error.
Request decode_request(std::string_view bytes);
std::vector<Answer> decode_answers(std::string_view bytes);

}  // namespace rankbar::detail
