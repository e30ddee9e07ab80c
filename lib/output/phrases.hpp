#pragma once

// Pieces of text about a bar, shared by the live bar, the log and the summary. Each is empty if its
// data is missing, and users' text in it is safe to print.

#include <optional>
#include <string>
#include <vector>

#include "output/eta_text.hpp"
#include "rankbar/status.hpp"

namespace rankbar::detail {

enum class Digits { brief, all };

/// "train", or "train #3" after the first pass.
std::string title_of(const std::string& name, std::int64_t pass);
/// The label, if the bar has one.
std::string title_of(const BarStatus& bar);

/// Rounded down, and 100% only when all of a given length is done.
std::string percent_of(const BarStatus& bar);
/// "12.3M/~30M"
std::string count_text(const BarStatus& bar, Digits digits);
/// "88k docs/s", or "12s/step" for slow ones.
std::string rate_text(std::optional<double> rate, const std::string& unit, int divisor = 0);
/// "2/3 on each rank"
std::string per_rank_text(const BarStatus& bar, Digits digits);
/// "no progress for 15s", while the job stands still.
std::string standstill_text(const Status& status);
/// The job's state, or "stalled" if an alert says so.
std::string state_text(const Status& status);
/// The bar's state, or "ended" if it is done but short of its length. A wrapped program may have
/// gone further than it has printed, so its bar is "last seen".
std::string state_text(const BarStatus& bar);
/// "3 of 4 ranks", for a bar that not all have opened.
std::string coverage_text(const BarStatus& bar, const Status& status);
/// "61 running, 3 ended", once some ranks have finished or failed.
std::string finishers_text(const BarStatus& bar, const Status& status);
/// Counters with their rates, then gauges.
std::vector<std::string> metric_texts(const BarStatus& bar, Digits digits);
/// "data is 12s old", once the data is old enough to matter.
std::string age_text(const Status& status);

/// "tasks: 3 done, 1 failed, 2 running, 2 not started", for a job array.
std::string tasks_text(const Status& status);
/// "attempt 2, 1h10m in all; needs about 1 more allocation"
std::string attempts_text(const Status& status);

/// "job ETA 14m (12m-17m) by an earlier run", or only that the bars' figures use one.
std::string earlier_run_text(const Status& status, const EtaText& job_eta);

/// "1 of 3 failed"
std::string failed_steps_text(const Status& status);
/// "at most 26m", by the limit of a pass that ends by converging.
std::string at_most_text(const BarStatus& bar);
/// "failed after 3m, exit code 3"
std::string outcome_text(const Step& step);
/// "step 2, lammps: failed after 3m, exit code 3"
std::string step_text(const Step& step, std::size_t number);
/// "812", or "812_3" for one task of an array
std::string job_id_text(const Status& status);
/// "job done after 2m20s on 64 ranks"
std::string job_text(const Status& status);

/// A running bar, and one that is not, each in one line.
std::string progress_text(const BarStatus& bar, const EtaText& eta, const Status& status);
std::string end_text(const BarStatus& bar, const Status& status);

/// Joins the pieces that are not empty.
std::string joined(const std::vector<std::string>& pieces, std::string_view separator);

}  // namespace rankbar::detail
