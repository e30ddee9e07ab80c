#pragma once

#include <memory>

#include "link/link_client.hpp"
#include "link/link_server.hpp"
#include "measure/local_state.hpp"
#include "record/job_view.hpp"

namespace rankbar::detail {

/// A rank's end of the link: the server on rank 0, a client on the others, and neither in a job of
/// one rank.
struct LinkEnds {
  std::shared_ptr<LinkServer> server = nullptr;
  std::shared_ptr<LinkClient> client = nullptr;

  std::shared_ptr<Link> link() const;
  void close() const noexcept;
};

/// Whether a job that has not heard of some ranks for `seconds` has stood still ever since.
/// `recent` is the merge of its other ranks.
bool has_stopped_with_them(const JobRecord& recent, double seconds);

/// On rank 0, sets the silent and the unreachable ranks. Those whose hosts cannot be reached are
/// called silent only if `misses_them(seconds)`, since the fault may be in the link alone.
void add_silent_ranks(Coverage& coverage, const LinkServer& server, double now,
                      const std::function<bool(double seconds)>& misses_them);

/// On rank 1, which watches rank 0, by the same rule. The caller holds the mutex of `local`.
void add_silent_rank_0(Coverage& coverage, const LinkClient& client, LocalState& local);

/// Sets `heard` in a view that lacks some ranks, if the others can stand in for the job.
void judge_by_heard_ranks(Coverage& coverage, const JobRecord& recent);

}  // namespace rankbar::detail
