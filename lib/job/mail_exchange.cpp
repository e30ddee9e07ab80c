#include "job/mail_exchange.hpp"

#include <unistd.h>

#include <algorithm>

#include "transport/reporter.hpp"

namespace rankbar::detail {
namespace {

constexpr double patience_with_last_letter = 5;
constexpr double patience_with_reads = 30;
constexpr double start_up_allowance = 10;  // for ranks that have yet to write at all
constexpr double exit_allowance = 2;       // for those that write only as they exit
constexpr double ranks_merged_per_second = 2000;

}  // namespace

/// Until this rank's next letter, rank 0 would show a new pass as one that covers only some ranks.
bool MailExchange::letter_due(double now) {
  const bool due = courier_->letter_due(now) ||
                   (pass_changed_ && courier_->may_send(now) && early_letters_.spend(now));
  if (due) pass_changed_ = false;
  return due;
}

Report MailExchange::own_report() {
  const Sheet& own = desk_.own(view_.merged);
  return full_report(rank_, own, desk_.labels, nullptr);
}

const Postbag::View& MailExchange::view(double now) {
  if (now >= view_expires_) {
    postbag_.put({ranks_, getpid(), host_, interval_, own_report()}, now);
    view_ = postbag_.view(now, listening_since_, listened_at_);
    view_expires_ = rank_ == 0 && ranks_ > 1 ? now + ranks_ / ranks_merged_per_second : 0;
  }
  return view_;
}

bool MailExchange::waits_for_peers(double now) {
  if (rank_ != 0 || in_a_hurry_ || courier_->cannot_read()) return false;
  const Postbag::View& seen = view(now);
  const double quiet = job_in(seen.merged).live.quiet.get().value_or(now);
  const std::optional<double>& patience = waiting_.patience;
  if (patience && std::min(quiet, now - *closed_at_) > *patience) return false;
  if (now - listened_at_ > patience_with_reads + 2 * courier_->read_period()) return false;
  const double expected_by = std::max(start_up_allowance + 2 * letter_period(ranks_, interval_, 0),
                                      *closed_at_ + (patience ? exit_allowance : 0));
  return seen.alive > 0 || (waiting_.for_unheard && seen.unheard > 0 && listened_at_ < expected_by);
}

double MailExchange::step(double now, bool /*pass_ended*/) {
  const bool closing = desk_.closed() && !closed_at_;
  if (closing) closed_at_ = now;
  const std::lock_guard lock(desk_.mutex);
  if (closing) view_expires_ = 0;
  if (!courier_) {
    over_ = closed_at_.has_value();
    return now + 3600;
  }
  if (closing || (!closed_at_ && letter_due(now))) {
    Report report = own_report();
    // A rank that has failed is on its way out, and the launcher is waiting to hear of that.
    in_a_hurry_ = in_a_hurry_ || report.news.of<JobRecord>()[job_key].now.value.counts.failed > 0;
    courier_->send(std::move(report), now);
  }
  if (rank_ == 0) {
    Courier::Arrivals arrivals = courier_->collect(now);
    if (arrivals.afresh) postbag_.clear();
    for (Courier::Arrival& arrival : arrivals.letters) {
      if (arrival.letter.report.rank != 0) postbag_.put(std::move(arrival.letter), arrival.time);
    }
    // After a suspension, or a file server's, the others need time to be heard again.
    if (courier_->listened_at() - listened_at_ > 2 + 2 * courier_->read_period())
      listening_since_ = courier_->listened_at();
    listened_at_ = courier_->listened_at();
  }
  if (!closed_at_)
    return rank_ == 0 ? now + std::min(courier_->read_period() / 2, 0.5)
                      : std::min(courier_->next_letter(), now + interval_);
  const bool sent = courier_->all_sent() || now - *closed_at_ > patience_with_last_letter;
  over_ = sent && !waits_for_peers(now);
  if (over_) view_expires_ = 0;
  return now + std::clamp((now - *closed_at_) / 4, 0.001, 0.05);
}

void MailExchange::look(double now, const Viewer& viewer) {
  const Postbag::View& seen = view(now);
  viewer(seen.merged, seen.coverage);
}

}  // namespace rankbar::detail
