#include "link/sending_exchange.hpp"

#include "link/link_ends.hpp"

namespace rankbar::detail {

double SendingExchange::use_link(double now) {
  if (local_.closed()) return never;
  const std::lock_guard lock(local_.mutex);
  const bool is_connected = client_->state() == LinkClient::State::connected;
  if (meeting_ && !is_connected) meeting_->search(now, false);
  client_->watch_rank_0(rank_ == 1);
  // Until this rank's next update, rank 0 would show a new pass as one of only some ranks.
  const bool is_early = pass_changed_ && is_connected &&
                        now >= sender_.sent_at() + update_period(ranks_, interval_ / 2) &&
                        early_updates_.take_token(now);
  if (sender_.is_due(now, true) || is_early) {
    pass_changed_ = false;
    sender_.send(local_.own(merged_), now, update_period(ranks_, interval_, now));
  }
  return sender_.next_update() > now ? sender_.next_update() : now + std::clamp(now / 4, 0.01, 0.5);
}

bool SendingExchange::may_reach_rank_0(double now) {
  const double waited = now - *closed_at_;
  if (!has_failed_ && waited < 10 && client_->is_sending(Topic::update)) return true;
  // A rank that has failed is on its way out, and the launcher is waiting to hear of that.
  if (waited > (has_failed_ ? 0.15 : 1 + ranks_ / 2000.0)) return false;
  const LinkClient::State state = client_->state();
  if (state == LinkClient::State::connected) return true;
  if (client_->calling_for() > 3 || client_->invitation()) return false;
  return (meeting_ && meeting_->search(now, true)) || state == LinkClient::State::calling;
}

Exchange::Stage SendingExchange::close_step(double now) {
  if (!closed_at_) {
    closed_at_ = now;
    const Snapshot& own = local_.own(merged_);
    has_failed_ = job_in(own).counts.failed > 0;
    client_->watch_rank_0(false);
    sender_.send(own, now, interval_);
  }
  if (!has_left_update_) {
    if (client_->is_delivered(Topic::update, 0)) return Stage::over;
    if (may_reach_rank_0(now)) return Stage::running;
    if (!meeting_) return Stage::over;
    has_left_update_ = true;
    Update last = update_of(rank_, local_.own(merged_), local_.labels);
    last.host = host_name();
    last.pid = local_.pid;
    meeting_->leave(std::move(last));
  }
  // A file system that has worked may only be slow.
  const bool is_stuck = now - *closed_at_ > (meeting_->has_worked() ? 5 + ranks_ / 500.0 : 1.3);
  return meeting_->is_busy() && !is_stuck ? Stage::running : Stage::over;
}

Exchange::Result SendingExchange::step(const Input& input) {
  const std::lock_guard lock(local_.mutex);
  pass_changed_ = pass_changed_ || input.pass_changed;
  if (!local_.closed()) return {input.now + 3600};
  const Stage stage = close_step(input.now);
  return {input.now + std::clamp((input.now - *closed_at_) / 4, 0.0005, 0.02), stage};
}

JobView SendingExchange::view(double now) {
  const Snapshot& own = local_.own(merged_);
  table_.merge_changes(&own);
  JobView view = table_.view(now, never, &own, rank_);
  merged_ = view.merged;
  if (rank_ == 1) add_silent_rank_0(view.coverage, *client_, local_);
  return view;
}

}  // namespace rankbar::detail
