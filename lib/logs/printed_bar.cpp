#include "logs/printed_bar.hpp"

#include <algorithm>
#include <cmath>

#include "api/access.hpp"

namespace rankbar::cli {

void PrintedBar::show(const Progress& progress, const std::string& name, const std::string& unit) {
  using detail::to_count;
  const bool opens =
      !shown_ || (shown_->pass != progress.pass && shown_->position) || name != name_;
  // It may turn out to count something else than it seemed to.
  const bool is_recounted =
      opens || shown_->is_inner != progress.is_inner || shown_->is_time != progress.is_time;
  if (opens) {
    if (shown_)
      end(State::done, shown_->ending == Ending::complete && shown_->is_within_a_step_of_the_end());
    bar_ = job_.bar(name, {.work = work_, .unit = unit});
    name_ = name;
    initial_ = count_ = 0;
  }
  const auto& pass = detail::Access::pass(bar_);
  if (!pass) return;
  detail::Registry& registry = *pass->registry;
  if (is_recounted) time_ = progress.is_time && !progress.calendar ? bar_.gauge("time") : Gauge();
  if (is_recounted || shown_->end != progress.end || shown_->origin != progress.origin) {
    const std::optional<double> none;
    registry.set_total(*pass, progress.end && !progress.is_time
                                  ? std::optional(to_count(*progress.end))
                                  : std::nullopt);
    registry.set_source(*pass,
                        progress.end && progress.is_time ? *progress.end - progress.origin : none);
  }
  const std::int64_t count = progress.count();
  bar_.set_label(label_of(progress, name));
  // What is seen at the first look may have taken any time, or come from a checkpoint, so it is
  // never taken for speed. But a queue adds up what each rank has counted, and has only one
  // `initial`.
  if (is_recounted || !shown_->position || shown_->first != progress.first ||
      progress.position < shown_->position) {
    bar_.add(initial_ - count_);
    initial_ = count_ = work_ == Work::queue ? 0 : count;
    registry.start_printed_pass(*pass, initial_, progress.moves > 0);
  }
  registry.set_starts_fresh(*pass, !progress.has_resumed);
  shown_ = progress;
  if (progress.position) bar_.add(count - std::exchange(count_, count));
  registry.set_solver_state(*pass, progress.solver());
  if (!progress.is_time || !progress.position) return;
  bar_.cover_to(std::max(0.0, *progress.position - progress.origin));
  time_.set(*progress.position);
}

void PrintedBar::end(State state, bool reached_end) const {
  const auto& pass = detail::Access::pass(bar_);
  if (!pass || !shown_) return;
  if (state == State::failed) return bar_.fail();
  if (reached_end) bar_.cover_to(shown_->end.value_or(0) - shown_->origin);
  // With no position and no end it would read as 100% of nothing, so it is not left on show.
  if (!shown_->position && !shown_->end) pass->registry->set_style(*pass, false, 0);
  state == State::stopped ? bar_.stop() : bar_.finish();
}

}  // namespace rankbar::cli
