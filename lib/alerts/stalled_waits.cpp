// Who holds up a job that stands still, by what the ranks were measured to wait in.

#include "alerts/finding.hpp"
#include "inspect/calls.hpp"
#include "system/format.hpp"

namespace rankbar::detail {
namespace {

/// "the other 63 wait in MPI_Allreduce"
std::string others_wait(Count others, Count lowest_call, Count highest_call,
                        std::string_view in_any) {
  return format_text("the other {} in {}",
                     others == 1 ? "one waits" : format_text("{} wait", others),
                     lowest_call == highest_call ? call_name(lowest_call) : in_any);
}

class WaitingRanks {
 public:
  explicit WaitingRanks(const Evidence& evidence)
      : evidence_(evidence),
        counts_(job_in(evidence.merged).waits.counts),
        live_(job_in(evidence.merged).waits.live),
        uses_torch_(counts_.using_torch > 0) {}

  std::optional<Verdict> verdict() const {
    if (auto found = behind_in_collectives()) return found;
    if (auto found = in_an_unmatched_collective()) return found;
    if (counts_.waiting == 0) return std::nullopt;
    return counts_.waiting < counts_.ranks ? outside() : all_waiting();
  }

 private:
  /// As RankLocations::name, to start a sentence.
  std::string subject(const std::vector<int>& ranks, Count count) const {
    std::string text = evidence_.locations.name(ranks, static_cast<std::size_t>(count));
    if (text.starts_with('r')) text[0] = 'R';
    return text;
  }

  std::string the_waiting_ranks() const {
    return others_wait(counts_.waiting, *live_.lowest_call, *live_.highest_call,
                       uses_torch_ ? "collectives" : "MPI");
  }

  /// On a GPU a rank waits wherever it next needs a result, so only the count is sure.
  std::optional<Verdict> behind_in_collectives() const {
    const Laggards& behind = live_.at_least_position;
    const Count issued = *live_.least_position / 2;
    const bool waits = *live_.least_position % 2 == 1;
    if (!uses_torch_ || waits || behind.first() != behind.last() ||
        issued == *live_.most_position / 2)
      return std::nullopt;
    const std::vector ranks{behind.first()};
    return Verdict{
        ranks,
        format_text("{} has issued {} collectives, fewer than others", subject(ranks, 1), issued),
        counts_.waiting == counts_.ranks - 1 ? the_waiting_ranks() : ""};
  }

  /// One rank still waits in a collective, though the others have issued as many.
  std::optional<Verdict> in_an_unmatched_collective() const {
    if (!uses_torch_ || counts_.waiting != 1 || counts_.ranks < 3 ||
        !is_collective(*live_.lowest_call))
      return std::nullopt;
    const std::vector ranks{live_.in_lowest_call.first()};
    const bool is_furthest_behind = *live_.least_position % 2 == 1;
    if (!is_furthest_behind && *live_.least_position / 2 != *live_.most_position / 2)
      return std::nullopt;
    return Verdict{ranks,
                   format_text("{} waits in {}", subject(ranks, 1), call_name(*live_.lowest_call)),
                   "no other rank does"};
  }

  std::optional<Verdict> outside() const {
    const Count count = counts_.ranks - counts_.waiting;
    const std::vector<int> ranks = ranks_in(live_.outside, count);
    const Laggards& behind = live_.at_least_position;
    // Not every way to wait for torch can be seen, so the counts must agree.
    if (uses_torch_ && count > 1 &&
        (behind.first() != *live_.outside.first || behind.last() != *live_.outside.last))
      return std::nullopt;
    return Verdict{ranks,
                   format_text("{} {} outside {}", subject(ranks, count), count == 1 ? "is" : "are",
                               uses_torch_ ? "the collectives" : "MPI"),
                   the_waiting_ranks()};
  }

  Verdict all_waiting() const {
    const Count low = *live_.lowest_call;
    const Count high = *live_.highest_call;
    const std::string all = counts_.ranks == 1
                                ? "The one running rank waits"
                                : format_text("All {} running ranks wait", counts_.ranks);
    if (low == high) return {{}, format_text("{} in {}", all, call_name(low)), ""};
    const Count in_high = (counts_.call_sum - counts_.ranks * low) / (high - low);
    const Count in_low = counts_.ranks - in_high;
    if (counts_.call_sum != in_low * low + in_high * high ||
        counts_.call_squares != in_low * low * low + in_high * high * high) {
      return {{},
              format_text("{}, in {}, {} and other calls", all, call_name(low), call_name(high)),
              ""};
    }
    const bool low_is_rarer = in_low <= in_high;
    const Laggards& span = low_is_rarer ? live_.in_lowest_call : live_.in_highest_call;
    const auto [few, many] = std::minmax(in_low, in_high);
    const auto [rare, common] = low_is_rarer ? std::pair(low, high) : std::pair(high, low);
    const std::vector<int> ranks = ranks_in({span.first(), span.last()}, few);
    // A collective needs every rank. Ranks that wait for messages may well wait for each other, and
    // of several ranks in another call, some may only wait for the rest of those.
    const bool is_to_blame = few == 1 && many > 1 && is_collective(common);
    return {is_to_blame ? ranks : std::vector<int>{},
            format_text("{} {} in {}", subject(ranks, few), few == 1 ? "waits" : "wait",
                        call_name(rare)),
            others_wait(many, common, common, "")};
  }

  const Evidence& evidence_;
  const WaitRecord::Counts& counts_;
  const WaitRecord::Live& live_;
  const bool uses_torch_;
};

}  // namespace

std::optional<Verdict> verdict_of_waits(const Evidence& evidence) {
  const JobRecord& job = job_in(evidence.merged);
  const WaitRecord::Counts& counts = job.waits.counts;
  const bool covers_all = counts.ranks > 0 && counts.ranks + job.counts.closed >= evidence.ranks &&
                          (counts.using_torch == 0 || counts.using_torch == counts.ranks);
  // While communications still complete, where a rank is at one moment is chance.
  if (!covers_all || *job.waits.live.quiet < std::min(1.0, *job.waits.live.timeout / 2))
    return std::nullopt;
  return WaitingRanks(evidence).verdict();
}

}  // namespace rankbar::detail
