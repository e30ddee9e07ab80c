#include "runtime/request_server.hpp"

#include <algorithm>
#include <atomic>

#include "status/rank_row.hpp"

namespace rankbar::detail {

/// What the worker's tasks use. They may outlive the server.
struct RequestServer::Shared {
  struct Source {
    std::shared_ptr<RequestChannel> channel;
    std::optional<std::uint64_t> last_request = std::nullopt;

    std::optional<Request> new_request() {
      const auto request = channel->receive_request();
      if (!request || std::exchange(last_request, request->id) == request->id) return std::nullopt;
      return request;
    }
  };

  Answer answer_to(const Request& request) const;
  void answer_on(Source& source) const;
  void forward(double now);

  const std::shared_ptr<LocalState> local;
  const int rank;
  const int ranks;
  Source command;
  Source peers;
  std::vector<Answer> answers = {};         // on rank 0, by rank, while some are missing
  std::atomic<double> collects_until = -1;  // written by the worker, read by `serve`
};

Answer RequestServer::Shared::answer_to(const Request& request) const {
  Answer answer{request.id, rank, local->pid, host_name(), ""};
  const auto [own, labels] = local->preview({});
  switch (request.kind) {
    case RequestKind::rank_row:
      answer.payload = encode(row_of(own, labels, local->program()));
      break;
  }
  return answer;
}

void RequestServer::Shared::answer_on(Source& source) const {
  if (const auto request = source.new_request())
    source.channel->send_answers(rank, {answer_to(*request)});
}

/// Rank 0's part. It lists every rank, so that even one that never answers has a host and a pid.
void RequestServer::Shared::forward(double now) {
  const auto request = command.new_request();
  if (request) {
    answers = {answer_to(*request)};
    std::unique_lock lock(local->mutex);
    for (int peer = 1; peer < ranks; ++peer) {
      answers.push_back(
          {request->id, peer, local->locations.pid_of(peer), local->locations.host_of(peer), ""});
    }
    lock.unlock();
    if (peers.channel) peers.channel->send_request(*request);
    if (peers.channel) collects_until = now + longest_wait_for_answers;
  }
  bool changed = request.has_value();
  for (Answer& one :
       now < collects_until ? peers.channel->receive_answers() : std::vector<Answer>{}) {
    const auto index = static_cast<std::size_t>(one.rank);
    if (index >= answers.size() || one.request != command.last_request) continue;
    changed = changed || answers[index].payload.empty();
    answers[index] = std::move(one);
  }
  if (changed) command.channel->send_answers(0, answers);
  if (std::ranges::count(answers, "", &Answer::payload) == 0) collects_until = -1;
  if (now >= collects_until) answers = {};
}

RequestServer::RequestServer(const Setup& setup, std::shared_ptr<LocalState> local,
                             Worker::Runs runs)
    : shared_(new Shared{std::move(local),
                         setup.launch.rank,
                         setup.launch.ranks,
                         {setup.command_channel},
                         {setup.peer_channel}}),
      period_(
          request_period(std::max<std::int64_t>(setup.launch.task ? setup.launch.task->tasks : 1,
                                                setup.launch.rank == 0 ? 1 : setup.launch.ranks))),
      // The ranks check at different times.
      next_check_(1 + period_ * setup.launch.rank / setup.launch.ranks),
      worker_(runs) {}

void RequestServer::serve(double now, const Coverage& coverage) {
  const std::shared_ptr<RequestChannel>& peers = shared_->peers.channel;
  const bool is_rank_0 = shared_->rank == 0;
  if (!is_rank_0 && peers && !peers->may_block()) shared_->answer_on(shared_->peers);
  const double collecting_period = std::max(0.1, shared_->ranks / 2000.0);
  if (now < (now < shared_->collects_until ? checked_at_ + collecting_period : next_check_)) return;
  checked_at_ = now;
  next_check_ = now + period_;

  const bool rounds_stand_still = !coverage.complete && coverage.age > network_delay;
  const bool checks_command =
      shared_->command.channel && (is_rank_0 || !peers || rounds_stand_still);
  const bool checks_peers = !is_rank_0 && peers && peers->may_block();
  if (!checks_command && !checks_peers) return;
  worker_.post_latest([shared = shared_, now, checks_command, checks_peers] {
    try {
      if (shared->rank == 0) return shared->forward(now);
      if (checks_peers) shared->answer_on(shared->peers);
      if (checks_command) shared->answer_on(shared->command);
    } catch (const std::exception&) {
      // The command says which ranks have not answered. The job has no use for a warning.
    }
  });
}

}  // namespace rankbar::detail
