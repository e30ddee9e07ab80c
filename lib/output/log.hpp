#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "os/token_bucket.hpp"
#include "output/eta_text.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

/// "2026-03-01T12:00:05+01:00"
std::string timestamp_text(double unix_time, long utc_offset);

/// "2026-03-01T12:00:05+01:00 rankbar[job]: text", and a newline. `text` must be printable.
std::string log_line(double unix_time, long utc_offset, const std::string& job_name,
                     const std::string& text);

/// Whether a line is one from `log_line`, or a message of the command's.
inline bool is_log_line(std::string_view line) {
  constexpr std::size_t timestamp_size = 25;
  return line.starts_with("rankbar: ") || (line.size() > timestamp_size && line[10] == 'T' &&
                                           line.substr(timestamp_size).starts_with(" rankbar"));
}

/// Decides which lines to log for each new Status. The number of lines an hour is bounded, however
/// fast passes and alerts come.
class Log {
 public:
  /// A job delays a new bar's first line, so that it can show a rate; `rankbar watch` need not.
  enum class Start { soon, at_once };

  explicit Log(double longest_gap, Start start = Start::soon)
      : longest_gap_(longest_gap), start_(start) {}

  /// Running bars when they are due, and passes that have ended.
  std::vector<std::string> progress(const Status& status);
  /// Seconds until `progress` next returns a line for a running bar.
  double time_to_next_line(const Status& status) const;
  /// Alerts that were raised or have cleared.
  std::vector<std::string> alerts(const Status& status);
  /// Bars whose end `progress` has not logged.
  std::vector<std::string> unlogged_ends(const Status& status) const;
  /// Those, and how the job ended.
  std::vector<std::string> summary(const Status& status);

 private:
  struct Logged {
    double next_line = 0;
    double gap = 0;
    std::int64_t ended_pass = -1;
    int ended_ranks = 0;
    State ended_as = State::done;
    double idle_since = -1;
    TokenBucket ends{20, 900};
    std::int64_t labelled_pass = -1;
    std::string label;
    std::string label_before = {};  // of the pass before
  };

  double clock_of(const Status& status) const;
  bool end_is_logged(const BarId& id, const BarStatus& bar) const;
  std::string progress_of(const BarId& id, const BarStatus& bar, const EtaText& eta,
                          const Status& status);

  double longest_gap_;
  Start start_;
  double last_line_ = 0;
  std::map<BarId, Logged> bars_;
  EtaWriters etas_;
  std::string earlier_run_;  // what each progress line says about that
  bool standing_still_ = false;
  TokenBucket standstill_lines_{5, 1800};
  std::map<std::int64_t, Alert> alerts_;
  TokenBucket alert_lines_{50, 300};
};

}  // namespace rankbar::detail
