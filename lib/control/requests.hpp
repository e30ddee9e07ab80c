// What one rank asks of another on the link, and the command of rank 0 in the run's folder. A job
// pays for a request only when somebody makes it.

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "alerts/rank_row.hpp"

namespace rankbar::detail {

enum class RequestKind : std::uint64_t {
  rows,
  stacks,         // with a `value` of 1, a thread may be stopped for it
  stop,           // from `rankbar stop`
  stop_proposal,  // answered with a call of should_stop, from `value` on, that the rank won't pass
  stop_commit     // all ranks stop at the call `value`
};

struct Request {
  std::uint64_t id = 0;  // random for a question, and rising for a stop
  RequestKind kind = RequestKind::rows;
  std::int64_t value = 0;
  double open_for = 0;  // of a stop proposal: rank 0 commits it within these seconds, or never

  /// With a new id.
  static Request make(RequestKind kind, std::int64_t value = 0);
};

/// A request with the ranks that it is about. From rank 0 these are the ranks whose stacks one rank
/// is to take. From the command they are the ranks that alerts have named.
struct Question {
  Request request;
  std::vector<RankState> ranks = {};
};

struct Answer {
  std::uint64_t request = 0;
  std::int64_t value = 0;  // a promised call; or, to `rankbar stop`, 1 if should_stop is called
  std::vector<RankState> ranks = {};
};

/// Seconds between rank 0's looks for a request of the command. All tasks of an array together make
/// at most 50 a second.
double request_period(std::int64_t tasks);

// The decoders throw std::runtime_error.
std::string encode(const Question& question);
Question decode_question(std::string_view bytes);
std::string encode(const Answer& answer);
Answer decode_answer(std::string_view bytes);

}  // namespace rankbar::detail
