#include "link/gathering_exchange.hpp"

#include "link/link_ends.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {

namespace {

constexpr double start_up_allowance = 10;  // for ranks that have yet to be heard at all
constexpr double exit_allowance = 2;       // for those that join only as they exit
/// Seconds after which a host that cannot be reached is taken to be down.
constexpr double longest_outage = 90;
/// From this size on, the updates are merged at a steady pace and not for each view.
constexpr int large_job = 500;

}  // namespace

GatheringExchange::GatheringExchange(std::shared_ptr<LinkServer> server,
                                     std::unique_ptr<MeetingPlace> meeting, LocalState& local,
                                     int ranks, double interval, Waiting waiting)
    : server_(std::move(server)),
      meeting_(std::move(meeting)),
      ranks_(ranks),
      interval_(interval),
      waiting_(std::move(waiting)),
      local_(local),
      table_(ranks, local.labels, local.locations) {
  local_.locations.set(0, host_name(), local_.pid);
  if (meeting_) meeting_->post(server_->invitation());
}

void GatheringExchange::take_updates(double now) {
  const auto put = [&](Update&& update, double time) {
    const int rank = update.rank;
    if (rank != 0 && table_.put(std::move(update), time)) server_->release(rank);
  };
  for (const Link::Message& message : server_->receive(Topic::update))
    put(decode_update(message.bytes), message.time);
  if (!meeting_) return;
  // Only a rank that is not heard on the link can have left an update.
  const double usual = is_complete_ ? 10 : std::clamp(now / 4, 0.1, 1.0);
  const double closing = std::clamp((now - closed_at_.value_or(now)) / 4, 0.02, usual);
  for (Update& update : meeting_->collect(now, ending_since_ ? never
                                               : closed_at_  ? closing
                                                             : usual))
    put(std::move(update), now);
}

UpdateTable::View GatheringExchange::whole_view(double now, bool merges) {
  Coverage heard;
  if (server_) {
    add_silent_ranks(heard, *server_, now, [&](double seconds) {
      return has_stopped_with_them(recent_, seconds) ||
             (seconds > longest_outage && (at_standstill(recent_) || !has_lockstep_bar(merged_)));
    });
  }
  const Snapshot& own = local_.own(merged_);
  table_.set_silent(heard.silent);
  if (merges) table_.merge_changes(&own);
  const double period = update_period(ranks_, interval_, now);
  UpdateTable::View view = table_.view(now, freshness_timeout(period), &own, 0);
  Coverage& coverage = view.coverage;
  coverage.silent = std::move(heard.silent);
  coverage.unreachable = std::move(heard.unreachable);
  coverage.silent_for = heard.silent_for;
  if (now > freshness_timeout(period)) judge_by_heard_ranks(coverage, view.recent);
  if (closed_at_ && view.open == 0) coverage.age = coverage.silent_for;
  if (unheard_take_no_part_) coverage.absent = view.unheard;
  merged_ = view.merged;
  recent_ = view.recent;
  is_complete_ = coverage.complete;
  return view;
}

JobView GatheringExchange::view(double now) {
  if (server_ && ranks_ < large_job) take_updates(now);
  return whole_view(now, ranks_ < large_job);
}

std::optional<Exchange::LastUpdate> GatheringExchange::last_update_of(int rank) const {
  const UpdateTable::Rank* found = table_.find(rank);
  return found != nullptr ? std::optional(LastUpdate{found->snapshot, found->time}) : std::nullopt;
}

/// Whether ranks that have never been heard may still join.
bool GatheringExchange::expects_more_ranks(double now) {
  if (!waiting_.may_be_starting)
    return meeting_ && (meeting_->has_worked() || (meeting_->is_busy() && now < 1.3));
  const double time_to_find_us = meeting_ && meeting_->was_awaited() ? longest_search_period : 0;
  const double usual_delay = 1.25 + time_to_find_us + 2 * ranks_ / updates_per_second;
  if (now > may_start_until_ - 0.2 && waiting_.may_be_starting()) may_start_until_ = now + 0.3;
  return now < std::max(usual_delay, may_start_until_);
}

bool GatheringExchange::waits_for_unheard(double now, const UpdateTable::View& seen) {
  const bool may_have_a_bar =
      !seen.merged.of<BarRecord>().empty() ||
      (meeting_ && (meeting_->was_awaited() || (!meeting_->has_worked() && meeting_->is_busy())));
  const bool expects_any =
      waiting_.for_unheard == Waiting::ForUnheard::always ||
      (waiting_.for_unheard == Waiting::ForUnheard::if_any_has_a_bar && may_have_a_bar);
  const double expected_by = std::max(start_up_allowance + 2 * update_period(ranks_, interval_),
                                      *closed_at_ + (waiting_.timeout ? exit_allowance : 0));
  return expects_any && seen.unheard > 0 && now < expected_by && expects_more_ranks(now);
}

/// Whether rank 0, which has closed, goes on waiting for the others.
Exchange::Stage GatheringExchange::stage_of_peers(const Input& input) {
  const double now = input.now;
  // A rank that has failed is on its way out, and the launcher is waiting to hear of that.
  if (has_failed_) return Stage::over;
  // A rank that never heard of the agreed stop would go on alone.
  if (local_.has_agreed_to_stop() && server_->is_sending(Topic::stop) &&
      now - *closed_at_ < longest_outage)
    return Stage::running;
  if (!input.waits_for_peers) return Stage::over;
  const UpdateTable::View seen = whole_view(now, true);
  if (waits_for_unheard(now, seen)) return Stage::running;
  unheard_take_no_part_ = waiting_.may_be_starting != nullptr;
  const std::vector<int>& unreachable = seen.coverage.unreachable;
  const bool has_given_up =
      !unreachable.empty() && now - server_->heard_at(unreachable) > longest_outage;
  const int open = seen.open - (has_given_up ? static_cast<int>(unreachable.size()) : 0);
  if (open <= 0) return Stage::over;
  const bool all_deferred = open <= seen.deferred;
  if (all_deferred && !input.is_awaited) return Stage::deferred;

  const JobRecord& job = job_in(seen.merged);
  if (!waiting_since_ || std::exchange(closed_ranks_, job.counts.closed) != job.counts.closed)
    waiting_since_ = now;
  const double quiet = std::min(job.live.quiet.get().value_or(now), now - *waiting_since_);
  if (waiting_.timeout && quiet > std::max(*waiting_.timeout, 3 * *job.live.usual_gap) +
                                      update_period(ranks_, interval_, now))
    return Stage::over;
  return all_deferred ? Stage::deferred : Stage::running;
}

/// Every update that the link has confirmed, or that was left before now, must count.
Exchange::Stage GatheringExchange::ending_step(double now) {
  if (!meeting_) return Stage::over;
  const double patience = has_failed_ ? 0.15 : meeting_->has_worked() ? 5 : 1.3;
  const bool waits = meeting_->is_busy() && now - *ending_since_ < patience;
  if (waits || is_taken_down_) return waits ? Stage::running : Stage::over;
  take_updates(now);
  is_taken_down_ = true;
  std::vector<Update> unfinished;
  if (job_in(whole_view(now, true).merged).counts.closed < ranks_) {
    unfinished = table_.updates();
    unfinished.push_back(update_of(0, local_.own(merged_), local_.labels));
  }
  meeting_->take_down(std::move(unfinished));
  return Stage::running;
}

Exchange::Result GatheringExchange::step(const Input& input) {
  const double now = input.now;
  if (!server_) return {now + 3600, local_.closed() ? Stage::over : Stage::running};
  const std::lock_guard lock(local_.mutex);
  if (std::exchange(is_awaited_, input.is_awaited) != input.is_awaited) waiting_since_.reset();
  if (!closed_at_ && local_.closed()) {
    closed_at_ = now;
    has_failed_ = job_in(local_.own(merged_)).counts.failed > 0;
  }
  server_->expect_updates(update_period(ranks_, interval_, now));
  take_updates(now);
  if (!closed_at_) {
    if (ranks_ < large_job) return {now + 1};
    table_.merge_changes(&local_.own(merged_));
    return {now + 0.3, Stage::running, true};
  }
  Stage stage = ending_since_ ? Stage::over : stage_of_peers(input);
  if (stage == Stage::over && !ending_since_) {
    ending_since_ = now;
    server_->close();
    take_updates(now);
    table_.merge_changes(&local_.own(merged_));
    if (meeting_) {
      for (Update& update : meeting_->collect(now, 0)) table_.put(std::move(update), now);
    }
  }
  if (ending_since_) stage = ending_step(now);
  const double since = now - ending_since_.value_or(*closed_at_);
  return {now + std::clamp(since / 4, 0.001, ranks_ < large_job ? 0.05 : 0.3), stage};
}

}  // namespace rankbar::detail
