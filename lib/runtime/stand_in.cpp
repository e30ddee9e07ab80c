#include "runtime/stand_in.hpp"

#include "os/format.hpp"
#include "output/stack_text.hpp"
#include "runs/publishing.hpp"

namespace rankbar::detail {

std::vector<Alert> StandIn::alerts(double now, const Coverage& coverage, const Evidence& evidence,
                                   Diagnosis& diagnosis) {
  std::vector<Finding> findings;
  if (!coverage.silent.empty()) findings = {silence_of({0}, coverage.silent_for, evidence)};
  diagnosis.complete(findings, evidence.locations, now, false);
  return tracker_.update(now, std::move(findings), evidence.locations);
}

void StandIn::show(const Status& status) {
  if (status.alerts.empty() && !shown_) return;
  const auto say = [&](const std::string& line) {
    if (!is_quiet_) console_->warn(format_text("{} {}", shown_.value_or(0), line), line);
  };
  if (folder_ && outputs_.size() == 0) outputs_.add(stand_in_publisher(folder_));
  outputs_.show(status);
  if (status.alerts.empty()) {
    say("cleared: silent: rank 1 no longer waits for rank 0");
    shown_.reset();
  } else if (const Alert& alert = status.alerts[0]; std::exchange(shown_, alert.id) != alert.id) {
    say("silent: " + alert.text + "; rank 1 says so in its place");
    std::ranges::for_each(stack_lines(alert.stacks), say);
  }
}

}  // namespace rankbar::detail
