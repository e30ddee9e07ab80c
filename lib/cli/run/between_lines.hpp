#pragma once

#include <atomic>

#include "cli/run/relay.hpp"
#include "output/line_writer.hpp"

namespace rankbar::cli {

/// Writes rankbar's lines to a standard error that the program writes to as well. Each waits until
/// the program has ended the line that it is in.
class BetweenLines : public detail::LineWriter {
 public:
  /// `relay` is that of the program's standard error, or null.
  explicit BetweenLines(RelayState* relay);

  void write(const detail::File& standard_error, const std::string& line) override;
  void stop_waiting() override { waits_ = false; }

 private:
  bool take_turn_in_file() const;
  bool take_turn_in_relay() const;

  RelayState* const relay_;
  const detail::File file_;        // standard error, for reading, if that is a regular file
  std::atomic<bool> waits_{true};  // written by any thread, read by the one that writes
};

}  // namespace rankbar::cli
