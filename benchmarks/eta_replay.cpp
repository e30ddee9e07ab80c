// Replays a recorded job through the library's own meters, merge and summary, and prints each
// round's ETA. benchmarks/eta/README.md has the protocol.

#include <fmt/format.h>

#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "measure/rank_meter.hpp"
#include "record/numbers.hpp"
#include "status/earlier_run.hpp"
#include "status/solver.hpp"
#include "status/summary.hpp"

namespace rankbar::detail {
namespace {

using Json = nlohmann::json;

constexpr Key bar_key = 2;

Work work_named(const std::string& name) {
  if (name == "shard") return Work::shard;
  if (name == "queue") return Work::queue;
  if (name == "lockstep") return Work::lockstep;
  throw std::runtime_error(R"("work" must be "shard", "queue" or "lockstep")");
}

/// A rank's entry in one of a line's lists. Nothing if the list is absent or the entry is null.
template <class T>
std::optional<T> entry(const Json& line, const char* name, std::size_t rank, std::size_t ranks) {
  const auto list = line.find(name);
  if (list == line.end() || list->is_null()) return std::nullopt;
  if (!list->is_array() || list->size() != ranks) {
    throw std::runtime_error(
        fmt::format("\"{}\" must list one entry for each of {} ranks", name, ranks));
  }
  const Json& value = (*list)[rank];
  if (value.is_null()) return std::nullopt;
  if constexpr (!std::is_same_v<T, bool>) {
    if (!value.is_number() || value < 0) {
      throw std::runtime_error(fmt::format("\"{}\" must hold numbers that are not negative", name));
    }
    if (std::is_same_v<T, Count> && value.get<double>() >= 0x1p63) return max_count;
  }
  return value.get<T>();
}

std::optional<double> number_in(const Json& line, const char* name) {
  return line.contains(name) ? std::optional(line.at(name).get<double>()) : std::nullopt;
}

class Replay {
 public:
  /// A new run. Like a real one, it gets this one's profile only if it has as many ranks.
  Replay next_run(const Json& line) const {
    Replay next;
    const Profile* profile = recorder_.profile();
    if (profile != nullptr && line.at("ranks") == ranks_.size()) next.follower_.emplace(*profile);
    return next;
  }

  void open(const Json& line) {
    const auto ranks = line.at("ranks").get<double>();
    if (ranks < 1 || ranks > limits::ranks) {
      throw std::runtime_error(fmt::format("\"ranks\" must be from 1 to {}", limits::ranks));
    }
    const auto size = static_cast<std::size_t>(ranks);
    if (!ranks_.empty() && ranks_.size() != size) {
      throw std::runtime_error("every pass must have the same number of ranks");
    }
    ranks_.reserve(size);
    while (ranks_.size() < size) {
      ranks_.push_back({{static_cast<int>(ranks_.size()), std::nullopt},
                        {.bars = {{.key = bar_key, .latest = {}}}}});
    }
    opened_at_ = now_;
    ++pass_;
    const Work work = work_named(line.value("work", "shard"));
    for (std::size_t rank = 0; rank < size; ++rank) {
      BarSample& bar = ranks_[rank].sample.bars[0];
      if (pass_ > 1) {
        bar.latest.ended_at = bar.latest.ended_at.value_or(now_);
        bar.previous = bar.latest;
      }
      bar.latest = {
          .pass = pass_,
          .work = work,
          .total = entry<Count>(line, "total", rank, size),
          .source = entry<double>(line, "source", rank, size),
          .initial = entry<Count>(line, "initial", rank, size).value_or(0),
          .opened_at = now_,
          .solver = {{std::nullopt, number_in(line, "target"), number_in(line, "limit")}}};
    }
  }

  BarStatus round(const Json& line) {
    if (ranks_.empty()) throw std::runtime_error(R"(a line with "ranks" must come first)");
    const double time = opened_at_ + line.at("t").get<double>();
    if (time < now_) throw std::runtime_error(R"("t" must not fall within a pass)");
    now_ = time;
    BarRecord merged;
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
      auto& [meter, sample] = ranks_[rank];
      sample.time = now_;
      advance(sample.bars[0].latest, line, rank);
      meter.observe(sample);
      merge(merged, value_in<BarRecord>(meter.write(view_), bar_key));
    }
    view_.of<BarRecord>()[bar_key].value = merged;
    Status status;
    const SolverState& solver = ranks_[0].sample.bars[0].latest.solver;
    BarStatus& bar = status.bars.emplace_back(summarize(merged, static_cast<int>(ranks_.size())));
    const JobProgress job{{bar.name, progress_in(bar, merged.latest, solver.convergence)}};
    recorder_.observe(now_, job);
    if (const auto expected = follower_ ? follower_->observe(now_, job) : std::nullopt)
      apply_expectation(*expected, status);
    apply_solver_state(solver, bar);
    return bar;
  }

 private:
  struct Rank {
    RankMeter meter;
    RankSample sample;
  };

  void advance(PassSample& pass, const Json& line, std::size_t rank) const {
    const std::size_t size = ranks_.size();
    const auto count = entry<Count>(line, "count", rank, size);
    if (!count) throw std::runtime_error(R"(a round needs a "count" for each rank)");
    if (pass.ended_at) return;
    pass.added = std::max<Count>(0, *count - pass.initial);
    pass.covered = entry<double>(line, "covered", rank, size).value_or(0);
    SolverState solver = pass.solver;
    solver.convergence.residual = entry<double>(line, "residual", rank, size);
    pass.solver.update(real(*count), solver);
    if (entry<bool>(line, "finished", rank, size).value_or(false)) pass.ended_at = now_;
  }

  std::vector<Rank> ranks_;
  Snapshot view_;
  ProfileRecorder recorder_;
  std::optional<ProfileFollower> follower_;
  Count pass_ = 0;
  double opened_at_ = 0;
  double now_ = 0;
};

Json or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

int run() {
  Replay replay;
  std::size_t number = 0;
  try {
    for (std::string text; std::getline(std::cin, text);) {
      ++number;
      if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
      const Json line = Json::parse(text);
      if (line.value("again", false)) replay = replay.next_run(line);
      if (line.contains("ranks")) {
        replay.open(line);
        continue;
      }
      const BarStatus bar = replay.round(line);
      // Flushed, for a caller that waits for each answer before it sends the next round.
      std::cout << Json{{"eta", or_null(bar.eta)},
                        {"low", or_null(bar.eta_low)},
                        {"high", or_null(bar.eta_high)}}
                << '\n'
                << std::flush;
    }
  } catch (const std::exception& error) {
    std::cerr << "eta_replay: line " << number << ": " << error.what() << '\n';
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace rankbar::detail

int main() {
  std::ios::sync_with_stdio(false);
  return rankbar::detail::run();
}
