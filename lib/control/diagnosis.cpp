#include "control/diagnosis.hpp"

#include "status/stack_groups.hpp"

namespace rankbar::detail {

namespace {

constexpr double longest_hold = 6;
/// Of surveys that must name the same ranks, where only stacks speak against them.
constexpr int surveys_to_confirm = 3;

}  // namespace

void Diagnosis::ask(Case& found, RequestKind kind, MayStop may_stop) {
  const std::shared_ptr<RequestServer> server = server_.lock();
  if (!server) return;
  Question question{Request::make(kind, may_stop == MayStop::yes ? 1 : 0)};
  for (const int rank : found.ranks) question.ranks.push_back({rank});
  found.survey = server->survey(question);
}

void Diagnosis::read_survey(Case& found, const RankLocations& locations, double now) {
  const Survey* survey = found.survey ? found.survey->get() : nullptr;
  const bool is_late = !found.is_shown && now - found.asked_at.value_or(now) >= longest_hold;
  if (survey == nullptr || (!survey->is_over() && !is_late)) return;
  if (survey->request().kind == RequestKind::stacks)
    found.stacks = group_stacks(survey->ranks(), found.ranks);
  const RequestServer::Ticket ticket = found.survey;
  if (survey->is_over()) found.survey = nullptr;
  if (!found.needs_verdict) return;

  Verdict verdict = verdict_of(survey->ranks(), locations);
  if (verdict.needs_confirming && !verdict.ranks.empty()) {
    const bool is_the_same = found.surveys_in_agreement == 0 || verdict.ranks == found.suspects;
    found.suspects = verdict.ranks;
    if (survey->is_over()) ++found.surveys_in_agreement;
    if (is_the_same && found.surveys_in_agreement < surveys_to_confirm) {
      if (!found.survey)
        ask(found, RequestKind::stacks, found.is_forced ? MayStop::yes : MayStop::no);
      return;
    }
    if (!is_the_same) verdict = {{}, std::string(cannot_tell_which_rank)};
  }
  found.verdict = std::move(verdict);
}

void Diagnosis::advance(Case& found, const Finding& finding, const RankLocations& locations,
                        double now) {
  if (!found.asked_at && now - found.found_at >= finding.hold) {
    found.asked_at = now;
    const bool with_stacks = takes_stacks_ && surveys_with_stacks_.take_token(now);
    if (with_stacks || found.needs_verdict)
      ask(found, with_stacks ? RequestKind::stacks : RequestKind::rows, MayStop::no);
  }
  read_survey(found, locations, now);
  if (found.asked_at && (!found.survey || now - *found.asked_at >= longest_hold))
    found.is_shown = true;
}

void Diagnosis::complete(std::vector<Finding>& findings, const RankLocations& locations, double now,
                         bool is_last) {
  std::vector<Finding> shown;
  for (Finding& finding : findings) {
    if (finding.kind == AlertKind::stalled || finding.kind == AlertKind::silent) {
      const auto [entry, is_new] = cases_.try_emplace({finding.kind, finding.subject});
      Case& found = entry->second;
      const bool needs_verdict = !finding.standstill.empty();
      // A standstill keeps its verdict. When a timeout ends it, the ranks leave their calls one by
      // one, and the last of them is not the one that has caused it.
      if (needs_verdict && found.needs_verdict && found.ranks.empty()) finding.ranks.clear();
      if (is_new || found.ranks != finding.ranks || found.needs_verdict != needs_verdict)
        found = {.found_at = now, .ranks = finding.ranks, .needs_verdict = needs_verdict};
      found.seen_at = now;
      if (!is_last) advance(found, finding, locations, now);
      if (!found.is_shown && !is_last) continue;
      finding.hold = 0;
      finding.stacks = found.stacks;
      if (found.verdict) apply_verdict(*found.verdict, finding);
    }
    shown.push_back(std::move(finding));
  }
  findings = std::move(shown);
  std::erase_if(cases_, [&](const auto& entry) {
    return now - entry.second.seen_at > (entry.second.is_shown ? 1 : 0);
  });
}

bool Diagnosis::force_stacks(double now) {
  const auto needs_a_stop = [](const StackGroup& group) {
    return group.note.find(advice_to_force) != std::string::npos;
  };
  bool waits = false;
  for (auto& [subject, found] : cases_) {
    if (!found.is_forced && std::ranges::any_of(found.stacks, needs_a_stop)) {
      found.is_forced = true;
      found.asked_at = now;
      found.surveys_in_agreement = 0;
      ask(found, RequestKind::stacks, MayStop::yes);
    }
    waits = waits || (found.is_forced && found.survey && now - *found.asked_at < longest_hold);
  }
  return waits;
}

}  // namespace rankbar::detail
