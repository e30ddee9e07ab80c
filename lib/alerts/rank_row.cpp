#include "alerts/rank_row.hpp"

#include <algorithm>
#include <tuple>

#include "preload/calls.hpp"
#include "record/bytes.hpp"
#include "record/pass_totals.hpp"

namespace rankbar::detail {

namespace {

/// The innermost running bar of those that `is_wanted`, or else the one that was first opened last.
template <class IsWanted>
auto innermost_bar(const Snapshot& own, IsWanted is_wanted) {
  return std::ranges::max_element(own.of<BarRecord>(), {}, [&](const auto& entry) {
    const BarRecord& bar = entry.second.value;
    const bool has_inner_bar = is_running(value_in<BarRecord>(own, bar.latest.live.inner));
    return std::tuple(is_wanted(bar), is_running(bar), !is_hidden(bar), !has_inner_bar,
                      *bar.first_opened);
  });
}

void add_waits(RankRow& row, const WaitRecord& waits, const std::optional<WaitSample>& sample) {
  if (waits.counts.ranks == 0) return;
  row.wait_share = *waits.live.recent_share;
  row.wait_call = call_name(*waits.live.call);
  row.regular_wait_share = waits.reals.share;
  row.wait_samples = *waits.live.samples;
  row.communicates = *waits.live.quiet < std::min(1.0, *waits.live.timeout / 2);
  if (!sample) return;
  row.torch = sample->torch;
  if (sample->torch) row.collectives = static_cast<Count>(sample->completed);
  if (sample->call != 0 && !row.communicates) row.call_site = sample->call_site;
}

/// The one list of a type's fields, for writing and for reading. `Io` is a Saver or a Loader.
template <class Io>
void transfer(Io& io, RankRow::Step& step) {
  io(step.bar, step.pass, step.count, step.is_last);
}

template <class Io>
void transfer(Io& io, TorchSample& torch) {
  io(torch.has_one_group, torch.is_queueing, torch.may_wait_unseen);
}

template <class Io>
void transfer(Io& io, RankRow& row) {
  io(row.bar, row.phase, row.count, row.total, row.rate, row.quiet, row.closed, row.is_wrapped,
     row.stopped, row.wait_share, row.wait_call, row.regular_wait_share, row.wait_samples,
     row.communicates, row.call_site, row.torch, row.collectives, row.phase_number, row.step);
}

template <class Io>
void transfer(Io& io, RankState& rank) {
  io(rank.rank, rank.host, rank.pid, rank.row, rank.age, rank.has_answered, rank.is_asked_for_stack,
     rank.stack);
}

struct Saver {
  void operator()(auto&... fields) { (save(fields), ...); }
  void save(std::string& text) { out.put_text(text); }
  void save(RankStack& stack) { out.put_text(encode(stack)); }
  template <class T>
  void save(std::optional<T>& value) {
    out.put(value.has_value());
    if (value) save(*value);
  }
  template <class T>
  void save(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      out.put(value);
    } else {
      transfer(*this, value);
    }
  }
  ByteWriter out;
};

struct Loader {
  void operator()(auto&... fields) { (load(fields), ...); }
  void load(bool& flag) { flag = in.take<char>() != 0; }
  void load(std::string& text) { text = in.take_text(); }
  void load(RankStack& stack) { stack = decode_stack(in.take_text()); }
  template <class T>
  void load(std::optional<T>& value) {
    if (in.take<char>() != 0) load(value.emplace(T{}));
  }
  template <class T>
  void load(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      value = in.take<T>();
    } else {
      transfer(*this, value);
    }
  }
  ByteReader in;
};

}  // namespace

RankRow row_of(const Snapshot& own, const Labels& labels, const std::optional<WaitSample>& waits) {
  const auto text_of = [&](Key key) { return labels.contains(key) ? labels.at(key).text : ""; };
  RankRow row;
  const JobRecord& job = job_in(own);
  row.closed = job.counts.closed > 0;
  row.stopped = job.program.counts.stopped > 0;
  row.is_wrapped = job.program.counts.ranks > 0;
  add_waits(row, job.waits, waits);
  for (const auto& [key, phase] : own.of<PhaseRecord>()) {
    if (phase.value.counts.inside == 0) continue;
    row.phase = text_of(key);
    row.phase_number = *phase.value.live.order;
  }
  if (own.of<BarRecord>().empty()) return row;

  const auto steps = [](const BarRecord& bar) {
    return is_running(bar) && work_of(bar.latest) == Work::lockstep;
  };
  if (const auto& [key, bar] = *innermost_bar(own, steps); steps(bar.value)) {
    const PassRecord& pass = bar.value.latest;
    row.step = {text_of(key), bar.value.pass, pass.counts.count,
                pass.live.at_total.get().has_value()};
  }
  const auto shown = innermost_bar(own, [](const BarRecord& /*bar*/) { return true; });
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
  Saver saver;
  RankRow copy = row;
  saver(copy);
  return std::move(saver.out.bytes);
}

RankRow decode_row(std::string_view bytes) {
  RankRow row;
  Loader{{bytes}}(row);
  return row;
}

std::string encode(const std::vector<RankState>& ranks) {
  Saver saver;
  for (RankState rank : ranks) saver(rank);
  return std::move(saver.out.bytes);
}

std::vector<RankState> decode_rank_states(std::string_view bytes) {
  std::vector<RankState> ranks;
  for (Loader loader{{bytes}}; !loader.in.rest.empty();) loader(ranks.emplace_back());
  return ranks;
}

}  // namespace rankbar::detail
