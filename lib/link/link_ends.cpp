#include "link/link_ends.hpp"

#include "record/pass_totals.hpp"

namespace rankbar::detail {

std::shared_ptr<Link> LinkEnds::link() const {
  return server ? std::shared_ptr<Link>(server) : client;
}

void LinkEnds::close() const noexcept {
  if (server) server->close();
  if (client) client->close();
}

bool has_stopped_with_them(const JobRecord& recent, double seconds) {
  const double quiet = *recent.live.quiet;
  const double step = *recent.live.usual_gap;
  return recent.counts.expected > 0 && at_standstill(recent) && seconds < quiet + 3 * step + 10;
}

void add_silent_ranks(Coverage& coverage, const LinkServer& server, double now,
                      const std::function<bool(double seconds)>& misses_them) {
  Silence silence = server.silence();
  if (silence.silent.empty() && !silence.unreachable.empty() &&
      misses_them(now - server.heard_at(silence.unreachable)))
    std::swap(silence.silent, silence.unreachable);
  if (!silence.silent.empty()) coverage.silent_for = now - server.heard_at(silence.silent);
  coverage.silent = std::move(silence.silent);
  coverage.unreachable = std::move(silence.unreachable);
}

void add_silent_rank_0(Coverage& coverage, const LinkClient& client, LocalState& local) {
  const std::optional<LinkClient::Unanswered> unanswered = client.unanswered();
  if (!unanswered) return;
  if (const auto invitation = client.invitation(); local.locations.pid_of(0) == 0)
    local.locations.set(0, invitation->host, invitation->pid);
  const bool is_to_blame =
      unanswered->is_on_this_host || has_stopped_with_them(local.activity(), unanswered->seconds);
  (is_to_blame ? coverage.silent : coverage.unreachable) = {0};
  coverage.silent_for = unanswered->seconds;
}

void judge_by_heard_ranks(Coverage& coverage, const JobRecord& recent) {
  if (!coverage.silent.empty()) {
    coverage.heard = recent;
  } else if (!coverage.complete && recent.counts.expected > 0 && at_standstill(recent)) {
    coverage.heard = recent;
    coverage.stalls_unheard = true;
  }
}

}  // namespace rankbar::detail
