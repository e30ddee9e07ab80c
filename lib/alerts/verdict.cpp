#include "alerts/verdict.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include "os/format.hpp"
#include "preload/calls.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

namespace {

using Ranks = std::vector<const RankState*>;

/// The ranks that agree in `key(rank)`, the largest group first.
template <class KeyOf>
std::vector<Ranks> groups_by(const Ranks& ranks, KeyOf key_of_rank) {
  std::map<decltype(key_of_rank(*ranks[0])), std::size_t> place;
  std::vector<Ranks> groups;
  for (const RankState* rank : ranks) {
    const auto [found, is_new] = place.try_emplace(key_of_rank(*rank), groups.size());
    if (is_new) groups.emplace_back();
    groups[found->second].push_back(rank);
  }
  std::ranges::stable_sort(groups, std::greater{}, &Ranks::size);
  return groups;
}

template <class Condition>
Ranks those(const Ranks& ranks, Condition condition) {
  Ranks found;
  std::ranges::copy_if(ranks, std::back_inserter(found),
                       [&](const RankState* rank) { return condition(*rank); });
  return found;
}

bool is_measured(const RankState& rank) { return rank.row->wait_share.has_value(); }

/// The call that a rank waits in, or an empty text if it is in none. Nothing if that is not known.
/// A stack also shows the calls that are not sampled.
std::optional<std::string> call_of(const RankState& rank) {
  if (!rank.row->wait_call.empty()) return rank.row->wait_call;
  const bool has_frames = rank.stack && !rank.stack->frames.empty();
  if (has_frames && !rank.row->torch) {
    const std::string& function = rank.stack->frames[0].function;
    if (function == "MPI" || function.starts_with("MPI_")) return function;
  }
  // The frames that a stack lacks may be MPI's.
  const bool is_outside = is_measured(rank) || (has_frames && rank.stack->is_whole());
  return is_outside ? std::optional("") : std::nullopt;
}

bool waits(const RankState& rank) { return !call_of(rank).value_or("").empty(); }

bool uses_torch(const RankState& rank) { return rank.row->torch.has_value(); }

TorchSample torch_of(const RankState& rank) { return rank.row->torch.value_or(TorchSample{}); }

bool waits_in_a_collective(const RankState& rank) {
  return is_collective(call_number(call_of(rank).value_or("")));
}

/// The application's collectives may be anywhere in these.
bool is_unmarked(const RankRow& row) {
  return row.phase == no_phase_name || row.phase == body_phase_name;
}

std::string where_in_phases(const RankRow& row) {
  return row.phase == no_phase_name ? "outside any phase" : "in " + in_quotes(row.phase);
}

/// Whether the ranks in one phase may well be waiting for the `suspects` in another, and not the
/// reverse.
bool wait_for(const Ranks& others, const Ranks& suspects) {
  const RankRow& other = *others[0]->row;
  const RankRow& suspect = *suspects[0]->row;
  if (names_a_wait(suspect.phase) || other.phase == fetch_phase_name) return false;
  if (is_unmarked(suspect) && suspects.size() > others.size()) return false;
  if (names_a_wait(other.phase) || suspect.phase == fetch_phase_name) return true;
  if (is_unmarked(suspect) || suspects.size() >= others.size()) return false;
  // In a step, the wait comes after the work.
  return is_unmarked(other) || suspect.phase_number < other.phase_number;
}

/// Each rule takes the ranks that have not closed, all of which have answered.
class Rules {
 public:
  Rules(Ranks ranks, bool has_closed_ranks, const RankLocations& locations)
      : ranks_(std::move(ranks)), has_closed_ranks_(has_closed_ranks), locations_(locations) {}

  /// What was measured outranks a guess from the phases.
  Verdict verdict() const {
    if (auto found = all(uses_torch) ? by_collectives() : std::nullopt) return *found;
    const std::optional<Verdict> of_calls = by_calls();
    if (of_calls && !of_calls->ranks.empty()) return *of_calls;
    if (auto found = of_calls ? std::nullopt : by_phases()) return *found;
    if (auto found = by_steps()) return *found;
    return of_calls.value_or(Verdict{{}, cannot_tell()});
  }

 private:
  bool all(bool (*condition)(const RankState&)) const {
    return those(ranks_, condition).size() == ranks_.size();
  }

  static std::vector<int> numbers_of(const Ranks& ranks) {
    std::vector<int> numbers;
    for (const RankState* rank : std::span(ranks).first(std::min(ranks.size(), most_named_ranks)))
      numbers.push_back(rank->rank);
    return numbers;
  }

  std::string name_of(const Ranks& ranks) const {
    return locations_.name(numbers_of(ranks), ranks.size());
  }

  /// ". Rank 2 (...) is outside MPI, in "load"; the other 3 wait in MPI_Allreduce."
  std::string sentence(const Ranks& subject, const std::string& predicate,
                       const std::string& of_others) const {
    std::string text = name_of(subject) + " " + predicate;
    if (text.starts_with('r')) text[0] = 'R';
    if (subject.size() == 1 && !is_unmarked(*subject[0]->row))
      text += ", " + where_in_phases(*subject[0]->row);
    return ". " + text + (of_others.empty() ? "" : "; " + of_others) + ".";
  }

  /// "the other 63 wait in MPI_Allreduce"
  static std::string the_others_wait(const Ranks& waiting) {
    const bool is_one_call = groups_by(waiting, call_of).size() == 1;
    const char* any_call = waiting[0]->row->torch ? "collectives" : "MPI";
    return format_text("the other {} in {}",
                       waiting.size() == 1 ? "one waits" : format_text("{} wait", waiting.size()),
                       is_one_call ? call_of(*waiting[0]).value_or("") : any_call);
  }

  std::optional<Verdict> by_calls() const {
    if (!all([](const RankState& rank) { return call_of(rank) && !rank.row->communicates; }))
      return std::nullopt;
    if (!those(ranks_, uses_torch).empty()) return std::nullopt;
    const Ranks waiting = those(ranks_, waits);
    if (waiting.empty()) return std::nullopt;
    auto found = waiting.size() < ranks_.size() ? outside(waiting) : all_waiting();
    if (found) found->needs_confirming = !all(is_measured);
    return found;
  }

  static Count issued(const RankState* rank) { return rank->row->collectives; }

  bool have_issued_fewer(const Ranks& some, const Ranks& others) const {
    return all([](const RankState& rank) { return torch_of(rank).has_one_group; }) &&
           issued(std::ranges::max(some, {}, issued)) <
               issued(std::ranges::min(others, {}, issued));
  }

  /// Whatever the groups, a rank that waits for nobody is where each chain of waiting ranks ends.
  /// Nothing if no rank can be waiting.
  std::optional<Verdict> by_collectives() const {
    const auto is_unseen = [](const RankState& rank) {
      return !waits(rank) && torch_of(rank).may_wait_unseen;
    };
    const auto may_wait = [&](const RankState& rank) { return waits(rank) || is_unseen(rank); };
    const Ranks others = those(ranks_, may_wait);
    const Ranks suspects = those(ranks_, std::not_fn(may_wait));
    Verdict nobody{{}, std::string(cannot_tell_which_rank)};
    if (others.empty()) return std::nullopt;
    if (!all([](const RankState& rank) { return !rank.row->communicates; })) return nobody;
    if (!those(ranks_, is_unseen).empty()) {
      if (suspects.size() != 1 || !have_issued_fewer(suspects, others)) {
        return Verdict{{},
                       nobody.text +
                           ": torch's flight recorder is off, so it is not known whose collectives "
                           "have finished"};
      }
      return Verdict{numbers_of(suspects),
                     sentence(suspects,
                              format_text("has issued {} collectives, fewer than the others",
                                          issued(suspects[0])),
                              "")};
    }
    if (suspects.empty()) return all_waiting_for_torch();
    // Several may only be waiting in a way that cannot be seen, or for each other.
    const auto stack_of = [](const RankState& rank) {
      return encode(rank.stack.value_or(RankStack{}));
    };
    if (suspects.size() > 1 &&
        (groups_by(suspects, stack_of).size() > 1 ||
         (suspects.size() > others.size() && !have_issued_fewer(suspects, others))))
      return nobody;
    const std::string predicate =
        format_text("{} outside the collectives", suspects.size() == 1 ? "is" : "are");
    return Verdict{numbers_of(suspects), sentence(suspects, predicate, the_others_wait(others))};
  }

  /// With several groups, or with queued collectives, ranks may wait in different calls for good
  /// reasons. So may one that has finished a collective in which the others are stuck.
  Verdict all_waiting_for_torch() const {
    Verdict verdict = all_waiting();
    if (verdict.ranks.empty()) return verdict;
    const auto is_named = [&](const RankState& rank) { return rank.rank == verdict.ranks[0]; };
    const Count own = issued(those(ranks_, is_named)[0]);
    const auto is_comparable = [](const RankState& rank) {
      return torch_of(rank).has_one_group && !torch_of(rank).is_queueing;
    };
    if (!all(is_comparable) || own > issued(std::ranges::min(ranks_, {}, issued)))
      verdict.ranks.clear();
    return verdict;
  }

  std::optional<Verdict> outside(const Ranks& waiting) const {
    const Ranks suspects = those(ranks_, std::not_fn(waits));
    // A stack cannot show that a rank polls, so all suspects must be in the same place.
    const auto stack_of = [](const RankState& rank) {
      return is_measured(rank) ? "" : encode(rank.stack.value_or(RankStack{}));
    };
    if (groups_by(suspects, stack_of).size() > 1) return std::nullopt;
    const std::string predicate =
        format_text("{} outside MPI", suspects.size() == 1 ? "is" : "are");
    return Verdict{numbers_of(suspects), sentence(suspects, predicate, the_others_wait(waiting))};
  }

  /// For ranks that all wait in one kind of collective. Only the root of a broadcast or the like
  /// has a reason to call it from a place of its own.
  std::optional<Verdict> in_another_place() const {
    const std::string call = call_of(*ranks_[0]).value_or("");
    const auto has_caller = [](const RankState& rank) {
      return rank.stack && rank.stack->frames.size() > 1;
    };
    if ((call != "MPI_Barrier" && !call.starts_with("MPI_All")) || !all(has_caller))
      return std::nullopt;
    const std::vector<Ranks> groups = groups_by(ranks_, [](const RankState& rank) {
      const StackFrame& caller = rank.stack->frames[1];
      return std::pair(caller.function, caller.line);
    });
    if (groups.size() != 2 || groups[0].size() < 2 || groups[1].size() > 1) return std::nullopt;
    return Verdict{numbers_of(groups[1]),
                   sentence(groups[1], "waits in another " + call, the_others_wait(groups[0]))};
  }

  Verdict all_waiting() const {
    const std::vector<Ranks> groups = groups_by(ranks_, call_of);
    const auto call = [&](std::size_t group) { return call_of(*groups[group][0]).value_or(""); };
    const std::string all = ranks_.size() == 1
                                ? ". The one running rank waits"
                                : format_text(". All {} running ranks wait", ranks_.size());
    if (groups.size() == 1)
      return in_another_place().value_or(Verdict{{}, format_text("{} in {}.", all, call(0))});
    if (groups.size() > 2)
      return {{}, format_text("{}, in {}, {} and other calls.", all, call(0), call(1))};
    const std::size_t rare = groups[0].size() == groups[1].size() ? 0 : 1;
    const Ranks& few = groups[rare];
    const Ranks& many = groups[1 - rare];
    // A collective needs every rank. Ranks that wait for messages may well wait for each other, and
    // of several ranks in another call, some may only wait for the rest of those.
    const bool is_to_blame = few.size() == 1 && many.size() > 1 && waits_in_a_collective(*many[0]);
    const std::string predicate = (few.size() == 1 ? "waits in " : "wait in ") + call(rare);
    return {is_to_blame ? numbers_of(few) : std::vector<int>{},
            sentence(few, predicate, the_others_wait(many))};
  }

  /// None unless every rank is in a phase. A rank with no running bar is in none, and may be the
  /// one that all are waiting for.
  std::vector<Ranks> phase_groups(bool needs_all) const {
    const Ranks running =
        those(ranks_, [](const RankState& rank) { return rank.row->quiet.has_value(); });
    const auto has_phase = [](const RankState& rank) { return rank.row->phase_number.has_value(); };
    if (those(running, has_phase).size() < (needs_all ? ranks_ : running).size()) return {};
    return groups_by(running, [](const RankState& rank) { return rank.row->phase; });
  }

  std::optional<Verdict> by_phases() const {
    const std::vector<Ranks> groups = phase_groups(true);
    for (const Ranks& suspects : groups) {
      const auto wait = [&](const Ranks& others) {
        return &others == &suspects || wait_for(others, suspects);
      };
      if (groups.size() < 2 || !std::ranges::all_of(groups, wait)) continue;
      return Verdict{
          numbers_of(suspects),
          format_text(": {} {} stuck {}, and the others wait", name_of(suspects),
                      suspects.size() == 1 ? "is" : "are", where_in_phases(*suspects[0]->row))};
    }
    return std::nullopt;
  }

  /// Several laggards prove nothing: the root of a reduction waits at the same step as the culprit.
  /// Nor does one that waits in a collective, which a rank that is ahead may have skipped.
  std::optional<Verdict> by_steps() const {
    const auto pass_of = [](const RankState& rank) {
      const RankRow::Step step = rank.row->step.value_or(RankRow::Step{});
      return std::pair(step.bar, step.pass);
    };
    if (has_closed_ranks_ || ranks_.size() < 2 || groups_by(ranks_, pass_of).size() > 1)
      return std::nullopt;
    const auto step_of = [](const RankState* rank) { return rank->row->step; };
    const std::optional<RankRow::Step> least = step_of(std::ranges::min(ranks_, {}, step_of));
    const Ranks behind =
        those(ranks_, [&](const RankState& rank) { return rank.row->step == least; });
    if (!least || least->is_last || behind.size() > 1 || waits_in_a_collective(*behind[0]))
      return std::nullopt;
    return Verdict{numbers_of(behind),
                   format_text(": {} is stuck at step {} of {}, behind all others", name_of(behind),
                               least->count, in_quotes(least->bar))};
  }

  std::string cannot_tell() const {
    std::string text(cannot_tell_which_rank);
    const std::vector<Ranks> groups = phase_groups(false);
    for (std::size_t i = 0; i < std::min<std::size_t>(groups.size(), 3); ++i) {
      text += format_text("{}{} {}", i == 0 ? ": " : ", ", groups[i].size(),
                          where_in_phases(*groups[i][0]->row));
    }
    return text;
  }

  const Ranks ranks_;
  const bool has_closed_ranks_;
  const RankLocations& locations_;
};

}  // namespace

Verdict verdict_of(std::span<const RankState> ranks, const RankLocations& locations) {
  Ranks open;
  std::size_t unanswered = 0;
  for (const RankState& rank : ranks) {
    if (rank.row && rank.row->closed) continue;
    if (!rank.row || !rank.has_answered) ++unanswered;
    open.push_back(&rank);
  }
  if (open.empty() || unanswered > 0) {
    return {{},
            format_text("{}{}", cannot_tell_which_rank,
                        open.empty() ? "" : format_text(": {} did not answer", unanswered))};
  }
  const bool has_closed_ranks = open.size() < ranks.size();
  return Rules(std::move(open), has_closed_ranks, locations).verdict();
}

void apply_verdict(const Verdict& verdict, Finding& finding) {
  // A rank that stands still by its own clock stays named, unless the verdict names another.
  if (!finding.ranks.empty() &&
      (verdict.ranks.empty() || std::ranges::count(verdict.ranks, finding.ranks[0]) > 0))
    return;
  finding.ranks = verdict.ranks;
  finding.text = finding.standstill + verdict.text;
}

}  // namespace rankbar::detail
