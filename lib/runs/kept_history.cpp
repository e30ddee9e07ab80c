#include "runs/kept_history.hpp"

#include <algorithm>
#include <sstream>

#include "os/file.hpp"
#include "os/replace_file.hpp"
#include "output/output.hpp"
#include "status/reading.hpp"

namespace rankbar::detail {
namespace {

bool have_same_ids(const std::vector<Alert>& one, const std::vector<Alert>& other) {
  return std::ranges::equal(one, other, {}, &Alert::id, &Alert::id);
}

/// Leaves out what a report takes from the last Status alone, or not at all.
std::string history_line(Status status) {
  constexpr std::ptrdiff_t most_bars = 16;
  constexpr std::size_t longest_line = KeptHistory::most_bytes / 16;
  if (const auto surplus = std::ssize(status.bars) - most_bars; surplus > 0) {
    std::stable_partition(status.bars.begin(), status.bars.end(),
                          [](auto& bar) { return has_ended(bar.state); });
    status.bars.erase(status.bars.begin(), status.bars.begin() + surplus);
  }
  for (BarStatus& bar : status.bars) {
    bar.counters.clear();
    bar.gauges.clear();
  }
  if (std::string line = to_json(status); line.size() < longest_line) return line + "\n";
  for (Alert& alert : status.alerts) alert.stacks.clear();
  status.alerts.resize(std::min<std::size_t>(status.alerts.size(), 8));
  return to_json(status) + "\n";
}

/// The first line and every second after it, and also those in which an alert comes or goes, if
/// that is short enough.
std::string thinned(const std::string& history) {
  std::string half;
  std::string with_alerts;
  std::vector<Alert> alerts;
  std::istringstream lines(history);
  bool keeps = true;
  for (std::string line; std::getline(lines, line); keeps = !keeps) {
    const std::vector<Alert> before = std::exchange(alerts, status_from_json(line).alerts);
    if (keeps) half += line + "\n";
    if (keeps || !have_same_ids(before, alerts)) with_alerts += line + "\n";
  }
  if (half.size() == history.size()) return "";  // it is a single line
  return with_alerts.size() < history.size() * 7 / 8 ? with_alerts : half;
}

}  // namespace

void KeptHistory::add(const std::filesystem::path& path, const Status& status) {
  if (status.elapsed < next_ && have_same_ids(status.alerts, alerts_) && !is_last(status)) return;
  next_ = status.elapsed + std::max(1.0, status.elapsed / 100);
  alerts_ = status.alerts;
  const std::string line = history_line(status);
  if (bytes_ > 0 && bytes_ + line.size() <= most_bytes) {
    append_to_file(path, line);
    bytes_ += line.size();
    return;
  }
  std::string kept;
  FileVersion any;
  // If the file cannot be read, the next line begins a new one.
  if (std::exchange(bytes_, 0) > 0) kept = read_if_changed(path, most_bytes, any).value_or("");
  while (!kept.empty() && kept.size() + line.size() > most_bytes) kept = thinned(kept);
  replace_private_file(path, kept + line);
  bytes_ = kept.size() + line.size();
}

}  // namespace rankbar::detail
