#pragma once

#include "record/fields.hpp"

namespace rankbar::detail {

/// The part of a JobRecord from which rank 0 decides whether to propose a stop.
struct StopRecord {
  struct Counts {
    Count asking = 0;  // ranks that have called should_stop
  } counts;

  struct Peaks {
    Least<Count> requester;     // of the ranks that have called request_stop
    Most<double> longest_step;  // or pause, between two advances of one rank
    Most<Count> calls;          // of should_stop on lockstep bars
    // A rank that has closed answers no more, so these two stand for its promise.
    Most<Count> calls_at_close;
    Most<Count> answered_at_close;  // the number of the last proposal that it answered
  } peaks;
};

}  // namespace rankbar::detail
