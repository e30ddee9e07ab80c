#pragma once

#include <map>
#include <memory>

#include "alerts/finding.hpp"
#include "alerts/verdict.hpp"
#include "control/request_server.hpp"
#include "os/token_bucket.hpp"

namespace rankbar::detail {

/// Completes each `stalled` or `silent` finding with a survey of the ranks: it adds their stacks,
/// and to a standstill the verdict on who holds the job up.
class Diagnosis {
 public:
  /// `server` may be null.
  Diagnosis(const std::shared_ptr<RequestServer>& server, bool takes_stacks)
      : server_(server), takes_stacks_(takes_stacks) {}

  /// Holds a new finding back for a few seconds at most. With `is_last`, nothing is held back.
  void complete(std::vector<Finding>& findings, const RankLocations& locations, double now,
                bool is_last);

  /// Asks again for the stacks that can be had only by stopping a thread. Returns false once there
  /// is no such stack left to wait for.
  bool force_stacks(double now);

 private:
  struct Case {
    double found_at = 0;
    double seen_at = 0;
    std::vector<int> ranks = {};
    bool needs_verdict = false;
    std::optional<double> asked_at = std::nullopt;
    RequestServer::Ticket survey = nullptr;  // until it is over
    bool is_shown = false;
    bool is_forced = false;
    std::vector<int> suspects = {};  // of a verdict that is being confirmed
    int surveys_in_agreement = 0;
    std::optional<Verdict> verdict = std::nullopt;
    std::vector<StackGroup> stacks = {};
  };

  void ask(Case& found, RequestKind kind, MayStop may_stop);
  void read_survey(Case& found, const RankLocations& locations, double now);
  void advance(Case& found, const Finding& finding, const RankLocations& locations, double now);

  const std::weak_ptr<RequestServer> server_;
  const bool takes_stacks_;
  std::map<std::pair<AlertKind, Key>, Case> cases_;
  TokenBucket surveys_with_stacks_{10, 60};
};

}  // namespace rankbar::detail
