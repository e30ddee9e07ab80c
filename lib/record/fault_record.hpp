#pragma once

#include <string>

#include "record/fields.hpp"
#include "record/label.hpp"

namespace rankbar::detail {

/// The error that ends a rank.
struct RankError {
  double time = 0;  // Unix time
  /// A collective or a connection has failed, as it does once another rank has gone.
  bool is_of_communication = false;
};

/// Where in its work a rank's loss has stopped being finite.
struct BadLoss {
  Count pass = 0;
  Count count = 0;
};

/// The part of a JobRecord that says on which rank a trainer has gone wrong first.
struct FaultRecord {
  struct Counts {
    Count watching_loss = 0;  // ranks that are told of their loss
  } counts;

  struct Live {
    Least<Count> first_error;  // see `order_of`
    Laggards first_bad_loss;   // see `order_of`
    Least<Count> bad_loss_at;  // likewise
  } live;

  /// By time, and errors of communication last. The low bits are the rank.
  static Count order_of(const RankError& error, int rank) {
    const Count milliseconds = to_count(error.time * 1e3) & ((Count{1} << 38) - 1);
    return Count{error.is_of_communication ? 1 : 0} << 62 | milliseconds << 24 | rank;
  }
  int rank_of_error() const { return static_cast<int>(*live.first_error & limits::ranks); }
  bool error_is_of_communication() const { return *live.first_error >> 62 != 0; }
  /// The text of a rank's error travels as a name with this key.
  static Key key_of_error(int rank) { return key_of(NameKind::error, std::to_string(rank)); }

  static constexpr Count largest_step = (Count{1} << 28) - 1;
  /// By pass and then by count, in the 40 bits that Laggards compares.
  static Count order_of(const BadLoss& loss) {
    return (loss.pass & 0xFFF) << 28 | std::min(loss.count, largest_step);
  }
  Count pass_of_bad_loss() const { return *live.bad_loss_at >> 28; }
  Count step_of_bad_loss() const { return *live.bad_loss_at & largest_step; }
};

}  // namespace rankbar::detail
