#include "output/log.hpp"

#include <algorithm>
#include <chrono>

#include "os/format.hpp"
#include "output/loss_text.hpp"
#include "output/output.hpp"
#include "output/phrases.hpp"
#include "output/stack_text.hpp"
#include "status/validity.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {
namespace {

constexpr double first_gap = 2;
constexpr std::size_t longest_summary = 100;

}  // namespace

std::string timestamp_text(double unix_time, long utc_offset) {
  namespace chrono = std::chrono;
  const auto seconds = static_cast<long>(std::clamp(unix_time, 0.0, 1e11));
  const chrono::sys_seconds local{chrono::seconds(seconds + utc_offset)};
  const auto midnight = chrono::floor<chrono::days>(local);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss clock(local - midnight);
  return format_text("{}-{:02}-{:02}T{:02}:{:02}:{:02}{}{:02}:{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     utc_offset < 0 ? '-' : '+', std::abs(utc_offset) / 3600,
                     std::abs(utc_offset) / 60 % 60);
}

std::string log_line(double unix_time, long utc_offset, const std::string& job_name,
                     const std::string& text) {
  return format_text("{} rankbar{}: {}\n", timestamp_text(unix_time, utc_offset),
                     job_name.empty() ? "" : "[" + printable(job_name) + "]", text);
}

// In `rankbar watch`, `elapsed` stops while the job writes nothing, but `age` keeps growing.
double Log::clock_of(const Status& status) const {
  if (start_ == Start::at_once && is_seen_from_outside(status))
    return status.time;  // its start may not be known
  return status.elapsed + (start_ == Start::at_once ? status.age : 0);
}

bool Log::end_is_logged(const BarId& id, const BarStatus& bar) const {
  const auto logged = bars_.find(id);
  return logged != bars_.end() && logged->second.ended_pass == bar.pass &&
         logged->second.ended_ranks == bar.ranks && logged->second.ended_as == bar.state;
}

std::string Log::progress_of(const BarId& id, const BarStatus& bar, const EtaText& eta,
                             const Status& status) {
  const double now = clock_of(status);
  const auto [entry, is_new] = bars_.try_emplace(id);
  Logged& logged = entry->second;
  if (is_new) {
    logged.gap = std::min(first_gap, longest_gap_);
    logged.next_line = start_ == Start::at_once ? now : now + logged.gap;
  }
  // A later step of the job may run the same pass again.
  if (bar.state == State::running && logged.ended_pass >= bar.pass)
    logged.ended_pass = bar.pass - 1;
  if (logged.labelled_pass != bar.pass)
    logged.label_before = logged.labelled_pass == bar.pass - 1 ? logged.label : "";
  logged.labelled_pass = bar.pass;
  logged.label = bar.label;
  if (bar.state != State::idle) logged.idle_since = -1;
  if (bar.state == State::idle && logged.idle_since < 0) logged.idle_since = now;

  const bool due = now >= logged.next_line;
  // An idle bar is often one that the slowest rank is about to open.
  const bool ended =
      has_ended(bar.state) || (bar.state == State::idle && now - logged.idle_since >= first_gap);
  std::string text;
  if (ended && !end_is_logged(id, bar) && (due || logged.ends.take_token(now))) {
    text = end_text(bar, status);
    logged.ended_pass = bar.pass;
    logged.ended_ranks = bar.ranks;
    logged.ended_as = bar.state;
  } else if (bar.state == State::running && due) {
    text = joined({progress_text(bar, eta, status), earlier_run_, tasks_text(status),
                   age_text(status), attempts_text(status)},
                  ", ");
  } else if (const auto& pass = bar.previous;
             pass && logged.ended_pass < pass->pass && logged.ends.take_token(now)) {
    logged.ended_pass = pass->pass;
    return format_text("{}: ended, {} {} in {}",
                       logged.label_before.empty() ? title_of(bar.name, pass->pass)
                                                   : printable(logged.label_before),
                       pass->count, printable(bar.unit), duration_text(pass->elapsed));
  } else {
    return "";
  }
  // Slightly under the longest gap, since a line can be written only when a Status arrives.
  if (due) logged.gap = std::min(2 * logged.gap, 0.985 * longest_gap_);
  logged.next_line = now + logged.gap;
  return text;
}

std::vector<std::string> Log::progress(const Status& status) {
  std::vector<std::string> lines;
  // The start of a standstill is logged at once.
  const bool was_still = std::exchange(standing_still_, standstill_of(status).has_value());
  if (standing_still_ && !was_still && standstill_lines_.take_token(clock_of(status))) {
    for (auto& [id, logged] : bars_)
      logged.next_line = std::min(logged.next_line, clock_of(status));
  }
  const std::vector<BarId> ids = ids_of(status.bars);
  const std::vector<EtaText> etas = etas_.write(status.bars);
  earlier_run_ = earlier_run_text(status, etas_.write_job(status));
  for (std::size_t i = 0; i < ids.size(); ++i) {
    std::string text = progress_of(ids[i], status.bars[i], etas[i], status);
    if (!text.empty()) lines.push_back(std::move(text));
  }
  const bool any_running = std::ranges::count(status.bars, State::running, &BarStatus::state) > 0;
  const double gap = last_line_ == 0 ? std::min(2 * first_gap, longest_gap_) : 0.985 * longest_gap_;
  if (lines.empty() && !any_running && clock_of(status) - last_line_ >= gap) {
    lines.push_back(
        joined({"no bar is running", earlier_run_, tasks_text(status), age_text(status)}, ", "));
  }
  if (!lines.empty()) last_line_ = clock_of(status);
  return lines;
}

double Log::time_to_next_line(const Status& status) const {
  double time = longest_gap_;
  for (const BarStatus& bar : status.bars) {
    const auto logged = bars_.find({bar.name, 0});
    if (bar.state == State::running && logged != bars_.end())
      time = std::min(time, logged->second.next_line - clock_of(status));
  }
  return time;
}

std::vector<std::string> Log::alerts(const Status& status) {
  std::vector<std::string> lines;
  std::erase_if(alerts_, [&](const auto& logged) {
    if (std::ranges::count(status.alerts, logged.first, &Alert::id) > 0) return false;
    if (!has_cleared(logged.second, status)) return true;
    lines.push_back(
        printable(format_text("cleared: {}: {}", logged.second.kind, logged.second.text)));
    return true;
  });
  for (const Alert& alert : status.alerts) {
    const auto logged = alerts_.find(alert.id);
    const std::vector<std::string> stacks = stack_lines(alert.stacks);
    // More ranks may have sent their stacks since.
    if (logged == alerts_.end() || stacks != stack_lines(logged->second.stacks)) {
      if (!is_last(status) && !alert_lines_.take_token(clock_of(status))) continue;
      lines.push_back(printable(format_text("{}: {}", alert.kind, alert.text)));
      lines.insert(lines.end(), stacks.begin(), stacks.end());
    }
    alerts_[alert.id] = alert;
  }
  return lines;
}

std::vector<std::string> Log::unlogged_ends(const Status& status) const {
  std::vector<const BarStatus*> unlogged;
  const std::vector<BarId> ids = ids_of(status.bars);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!end_is_logged(ids[i], status.bars[i])) unlogged.push_back(&status.bars[i]);
  }
  std::vector<std::string> lines;
  const std::size_t skipped = unlogged.size() - std::min(unlogged.size(), longest_summary);
  if (skipped > 0) lines.push_back(format_text("{} earlier bars are not listed", skipped));
  for (std::size_t i = skipped; i < unlogged.size(); ++i)
    lines.push_back(end_text(*unlogged[i], status));
  return lines;
}

std::vector<std::string> Log::summary(const Status& status) {
  std::vector<std::string> lines = unlogged_ends(status);
  if (std::string loss = largest_loss_text(status); !loss.empty()) lines.push_back(std::move(loss));
  lines.push_back(joined(
      {job_text(status), tasks_text(status), age_text(status), attempts_text(status)}, ", "));
  return lines;
}

}  // namespace rankbar::detail
