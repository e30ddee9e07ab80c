#include "alerts/time_limit.hpp"

#include <algorithm>
#include <cmath>

#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

/// For a Status or a BarStatus that has an ETA.
template <class HasEta>
Eta eta_in(const HasEta& of) {
  const double eta = of.eta.value_or(0);
  return {eta, of.eta_low.value_or(eta), of.eta_high.value_or(eta)};
}

/// `subject` is the start of the sentence.
template <class HasEta>
std::optional<Finding> finding_if_late(const HasEta& of, const std::string& subject, double used,
                                       double left) {
  const Eta eta = eta_in(of);
  if (eta.expected <= left) return std::nullopt;
  // A close call is worth a word only once the ETA has had some time to settle.
  const bool settled = of.elapsed >= std::min(300.0, 0.1 * (of.elapsed + eta.expected));
  if (!settled && of.eta_low.value_or(0) <= left) return std::nullopt;
  return Finding{
      .kind = AlertKind::time_limit,
      .ranks = {},
      .text = format_text("{} will not finish in the {} that the job has left; it needs {}",
                          subject, duration_text(left), time_option(1.05 * (used + eta.high))),
      .hold = 3,
      .linger = 20};
}

}  // namespace

std::string time_option(double seconds) {
  const auto minutes = static_cast<std::int64_t>(std::ceil(std::min(seconds, 1e15) / 60));
  const std::string clock = format_text("{:02}:{:02}:00", minutes / 60 % 24, minutes % 60);
  return minutes < 1440 ? "--time=" + clock : format_text("--time={}-{}", minutes / 1440, clock);
}

const BarStatus* last_to_end(const std::vector<BarStatus>& bars) {
  const auto last = std::ranges::max_element(bars, {}, &BarStatus::eta);
  return last != bars.end() && last->eta ? &*last : nullptr;
}

std::optional<Eta> longest_eta(const Status& status) {
  if (status.eta) return eta_in(status);
  const BarStatus* bar = last_to_end(status.bars);
  return bar != nullptr ? std::optional(eta_in(*bar)) : std::nullopt;
}

std::optional<Finding> find_time_limit(const std::vector<BarStatus>& bars, double used,
                                       double left) {
  const BarStatus* bar = last_to_end(bars);
  if (bar == nullptr || *bar->eta <= left) return std::nullopt;
  // A forecast of convergence is rough, so even its early end must be too late.
  if (bar->target && (bar->eta_low <= left || bar->count < 5)) return std::nullopt;
  std::string subject = in_quotes(bar->name);
  if (bar->fraction) {
    const double done = *bar->fraction;
    subject +=
        format_text(" will get to about {:.0f}% and",
                    std::min(99.0, std::floor(100 * (done + (1 - done) * left / *bar->eta))));
  }
  return finding_if_late(*bar, subject, used, left);
}

std::optional<Finding> find_time_limit_of_job(const Status& status, double used, double left) {
  return finding_if_late(
      status, status.earlier_run ? "going by an earlier run, the work" : "the last epoch", used,
      left);
}

}  // namespace rankbar::detail
