#include "status/rank_row.hpp"

#include <algorithm>
#include <tuple>

#include "inspect/calls.hpp"
#include "record/bytes.hpp"
#include "record/pass_totals.hpp"
#include "status/claims.hpp"

namespace rankbar::detail {

RankRow row_of(const Snapshot& own, const Labels& labels) {
  const auto text_of = [&](Key key) { return labels.contains(key) ? labels.at(key).text : ""; };
  RankRow row;
  const JobRecord& job = job_in(own);
  row.closed = job.counts.closed > 0;
  row.stopped = job.program.counts.stopped > 0;
  row.is_wrapped = job.program.counts.ranks > 0;
  if (job.waits.counts.ranks > 0) {
    row.wait_share = *job.waits.live.recent_share;
    row.wait_call = call_name(job.waits.counts.call_sum);
    row.regular_wait_share = job.waits.reals.share;
    row.wait_samples = *job.waits.live.samples;
  }
  for (const auto& [key, phase] : own.of<PhaseRecord>()) {
    if (phase.value.counts.inside > 0) row.phase = text_of(key);
  }
  const auto shown = std::ranges::max_element(own.of<BarRecord>(), {}, [&](const auto& entry) {
    const BarRecord& bar = entry.second.value;
    const bool has_inner_bar = is_running(value_in<BarRecord>(own, bar.latest.live.inner));
    return std::tuple(is_running(bar), !has_inner_bar, *bar.first_opened);
  });
  if (shown == own.of<BarRecord>().end()) return row;
  const PassRecord& pass = shown->second.value.latest;
  row.bar = text_of(shown->first);
  row.count = pass.counts.count;
  // A queue's total is that of all ranks.
  if (work_of(pass) != Work::queue) row.total = pass.peaks.total.get();
  if (pass.running() == 0) return row;
  row.quiet = pass.live.quiet.get();
  if (pass.reals.rate > 0 && !rate_is_outdated(job) &&
      !(row.is_wrapped && row.quiet > std::max(shortest_standstill, 3 / pass.reals.rate)))
    row.rate = pass.reals.rate;
  return row;
}

std::string encode(const RankRow& row) {
  ByteWriter out;
  out.put(row.bar.has_value()).put_text(row.bar.value_or("")).put_text(row.phase).put(row.count);
  out.put(row.total.value_or(-1)).put(row.rate.value_or(-1)).put(row.quiet.value_or(-1));
  out.put(row.closed).put(row.is_wrapped).put(row.stopped);
  out.put(row.wait_share.value_or(-1)).put_text(row.wait_call);
  return out.put(row.regular_wait_share).put(row.wait_samples).bytes;
}

RankRow decode_row(std::string_view bytes) {
  const auto unless_negative = [](auto number) {
    return number >= 0 ? std::optional(number) : std::nullopt;
  };
  ByteReader in{bytes};
  const bool has_bar = in.take<char>() != 0;
  const std::string bar = in.take_text();
  return {has_bar ? std::optional(bar) : std::nullopt,
          in.take_text(),
          in.take<Count>(),
          unless_negative(in.take<Count>()),
          unless_negative(in.take<double>()),
          unless_negative(in.take<double>()),
          in.take<char>() != 0,
          in.take<char>() != 0,
          in.take<char>() != 0,
          unless_negative(in.take<double>()),
          in.take_text(),
          in.take<double>(),
          in.take<double>()};
}

}  // namespace rankbar::detail
