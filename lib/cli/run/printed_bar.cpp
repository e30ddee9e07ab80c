#include "cli/run/printed_bar.hpp"

#include <cmath>

#include "api/access.hpp"

namespace rankbar::cli {

void PrintedBar::show(const Progress& progress) {
  using detail::to_count;
  const bool opens = !shown_ || shown_->pass != progress.pass;
  if (opens) {
    bar_.finish();
    bar_ = job_.bar(name_, options_);
    if (progress.is_time) time_ = bar_.gauge("time");
  }
  const auto& pass = detail::Access::pass(bar_);
  if (!pass) return;
  detail::Registry& registry = *pass->registry;
  if (opens || shown_->end != progress.end) {
    if (progress.is_time) {
      registry.set_source(*pass, progress.end);
    } else {
      registry.set_total(*pass,
                         progress.end ? std::optional(to_count(*progress.end)) : std::nullopt);
    }
  }
  // The first position may be where the program has resumed, so it is never taken for speed. But a
  // queue adds up what each rank has counted, and has only one `initial`.
  if (opens || !shown_->position || shown_->first != progress.first) {
    count_ = progress.is_time ? (progress.position ? 1 : 0) : to_count(std::floor(progress.first));
    if (options_.work == Work::queue) count_ = 0;
    registry.start_printed_pass(*pass, count_);
  }
  shown_ = progress;
  if (!progress.position) return;
  const std::int64_t count =
      progress.is_time ? 1 + progress.moves : to_count(std::floor(*progress.position));
  bar_.add(count - std::exchange(count_, count));
  if (!progress.is_time) return;
  bar_.cover_to(*progress.position);
  time_.set(*progress.position);
}

void PrintedBar::end(bool failed, bool reached_end) const {
  const auto& pass = detail::Access::pass(bar_);
  if (!pass || !shown_) return;
  if (failed) return bar_.fail();
  if (reached_end) bar_.cover_to(shown_->end.value_or(0));
  // With no position and no end it would read as 100% of nothing, so it is not left on show.
  if (!shown_->position && !shown_->end) pass->registry->set_style(*pass, false, 0);
  bar_.finish();
}

}  // namespace rankbar::cli
