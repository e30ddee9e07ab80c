#pragma once

#include <memory>
#include <vector>

#include "job/console.hpp"
#include "system/worker.hpp"
#include "transport/mailbox.hpp"

namespace rankbar::detail {

/// Time between one rank's letters. It grows with the job's age and with its size, so that all
/// ranks together write no more than 50 a second.
double letter_period(int ranks, double interval, double elapsed);

/// Takes letters to and from a Mailbox, on a thread of its own, so that a file server that hangs
/// holds up nothing. One thread calls it at a time, and no call waits.
class Courier {
 public:
  struct Arrival {
    Letter letter;
    double time = 0;  // it was written no earlier than this
  };

  Courier(std::unique_ptr<Mailbox> mailbox, std::shared_ptr<Console> console, int rank, int ranks,
          double interval);

  bool letter_due(double now) const { return now >= next_letter_; }
  /// Whether a letter before its time would keep the whole job within its rate.
  bool may_send(double now) const { return now >= earliest_letter_; }
  double next_letter() const { return next_letter_; }
  /// How long after the first rank this one writes, so that they do not all write at once.
  double offset() const;
  void send(Report report, double now);
  bool all_sent() const;

  struct Arrivals {
    std::vector<Arrival> letters;
    bool afresh = false;  // as in Post
  };
  /// Asks for a read if one is due, and returns what earlier ones have brought.
  Arrivals collect(double now);
  /// When the last read that has come back was asked for.
  double listened_at() const { return listened_at_; }
  double read_period() const;
  /// Whether no read has ever worked, though one has been tried.
  bool cannot_read() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  Worker worker_;
  std::string host_;
  int ranks_;
  double interval_;
  double next_letter_;
  double earliest_letter_ = next_letter_;
  bool reading_ = false;
  bool has_tried_ = false;
  double asked_at_ = -1e9;
  double listened_at_ = 0;
};

}  // namespace rankbar::detail
