#pragma once

// A job's report: the figures, and the three forms that show them.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/report/goodput.hpp"
#include "cli/report/history.hpp"

namespace rankbar::cli {

/// Times count from the start of the first run.
struct Report {
  struct Bar {
    std::string name;
    std::optional<double> seconds;  // in all its passes
    std::optional<BarStatus> last;  // nothing for a bar that is not kept when it ends
  };
  struct TimedAlert {
    Alert alert;                   // as it last read
    std::optional<double> raised;  // unknown without a history
    std::optional<double> cleared;
  };
  struct TimeToAsk {
    double seconds = 0;
    std::string basis;
  };

  JobHistory history;
  double start = 0;    // since the Unix epoch
  double elapsed = 0;  // of all attempts
  std::optional<Goodput> goodput;
  std::optional<double> core_seconds;  // of all runs
  std::vector<Bar> bars;
  std::map<std::string, double> phases;
  std::map<std::string, Loss> losses;
  std::vector<TimedAlert> alerts;
  std::optional<TimeToAsk> time_to_ask;
};

Report report_of(JobHistory history);

/// A heading and its rows, in words that are safe to print. The text and the page both show these.
struct Section {
  struct Row {
    std::string name;
    std::string text;
    std::optional<double> share = std::nullopt;  // of the job's time
    std::vector<std::string> details = {};
  };
  std::string heading;
  std::vector<Row> rows;
};

/// How the job has ended or stands, and what it has cost.
std::vector<std::string> headlines_of(const Report& report);
/// No section has more than `most_rows`, and a row that says how many are left out.
std::vector<Section> sections_of(const Report& report, std::size_t most_rows);

std::string report_text(const Report& report);
std::string report_json(const Report& report);
std::string report_html(const Report& report);

}  // namespace rankbar::cli
