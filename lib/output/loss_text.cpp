#include "output/loss_text.hpp"

#include <algorithm>

#include "os/format.hpp"
#include "output/phrases.hpp"
#include "record/numbers.hpp"
#include "status/time_use.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

/// Names those that account for a tenth of it each. A host is named if it explains more than its
/// worst rank does.
std::string causes_of(const Loss& loss) {
  const auto percent = [&](double part) { return std::min(100.0, 100 * part / loss.core_seconds); };
  std::vector<std::string> causes;
  const auto host = std::ranges::max_element(loss.hosts, {}, [](auto& of) { return of.second; });
  if (host != loss.hosts.end() && !loss.ranks.empty() && percent(host->second) >= 10 &&
      host->second > 1.5 * loss.ranks.front().core_seconds) {
    causes.push_back(format_text("{:.0f}% waiting for the ranks of {}", percent(host->second),
                                 printable(host->first)));
  }
  for (const Straggler& one : loss.ranks) {
    if (percent(one.core_seconds) < 10 || causes.size() == 2) break;
    causes.push_back(format_text("{:.0f}% waiting for rank {}{}", percent(one.core_seconds),
                                 one.rank,
                                 one.host.empty() ? "" : " (" + printable(one.host) + ")"));
  }
  return causes.empty() ? "" : "; of that, " + joined(causes, ", ");
}

}  // namespace

std::string core_time_text(double core_seconds) {
  if (core_seconds >= 3600) return brief(core_seconds / 3600) + " core-hours";
  if (core_seconds >= 120) return brief(core_seconds / 60) + " core-minutes";
  return brief(core_seconds) + " core-seconds";
}

std::string loss_name(const std::string& kind) {
  if (kind == loss_waiting) return "waiting and communicating";
  if (kind == loss_finished_early) return "done before the last rank";
  return printable(kind);
}

std::string loss_text(const Loss& loss, double core_seconds) {
  if (loss.core_seconds <= 0) return "none";
  return format_text("{} ({:.0f}% of the job){}", core_time_text(loss.core_seconds),
                     100 * loss.core_seconds / std::max(core_seconds, loss.core_seconds),
                     causes_of(loss));
}

std::string largest_loss_text(const Status& status) {
  constexpr double shortest_job = 10;
  if (!status.time_use || status.elapsed < shortest_job) return "";
  const auto& losses = status.time_use->losses;
  const auto largest =
      std::ranges::max_element(losses, {}, [](auto& loss) { return loss.second.core_seconds; });
  const double all = real(status.time_use->cores) * status.elapsed;
  if (largest == losses.end() || largest->second.core_seconds < all / 10) return "";
  return format_text("largest loss: {}, {}", loss_name(largest->first),
                     loss_text(largest->second, all));
}

}  // namespace rankbar::detail
