#include "runtime/request_server.hpp"

#include <algorithm>

#include "record/bytes.hpp"
#include "status/rank_row.hpp"

namespace rankbar::detail {
namespace {

/// Whoever has asked says which ranks have not answered. The job has no use for a warning.
std::function<void()> ignoring_errors(std::function<void()> task) {
  return [task = std::move(task)] {
    try {
      task();
    } catch (const std::exception&) {
      return;
    }
  };
}

}  // namespace

/// What the workers' tasks use. They may outlive the server.
struct RequestServer::Shared {
  struct Source {
    std::shared_ptr<RequestChannel> channel;
    std::optional<std::uint64_t> last_request = std::nullopt;
  };

  Answer answer_to(const Request& request) {
    if (request.kind == RequestKind::abort) abort_time = static_cast<double>(request.value) / 1000;
    const std::lock_guard lock(answering);
    if (last_answer.request == request.id) return last_answer;  // it has come both ways
    Answer answer{request.id, rank, local->pid, host_name(), ""};
    if (request.kind == RequestKind::stacks) {
      answer.payload =
          encode(takes_stacks ? actions.take_stack(request.value == 1 ? MayStop::yes : MayStop::no)
                              : RankStack{{}, "no stack: RANKBAR_STACKS is 0"});
    } else if (request.kind != RequestKind::rank_row) {
      answer.payload = ByteWriter().put(request.kind == RequestKind::stop && actions.stop()).bytes;
    } else {
      const auto [own, labels] = local->preview({});
      answer.payload = encode(row_of(own, labels));
    }
    return last_answer = answer;
  }

  void answer_on(Source& source) {
    const auto request = source.channel->receive_request();
    if (request && std::exchange(source.last_request, request->id) != request->id &&
        request->asks(rank, ranks))
      source.channel->send_answers(rank, {answer_to(*request)});
  }

  const std::shared_ptr<LocalState> local;
  const Actions actions;
  const bool takes_stacks;
  const int rank;
  const int ranks;
  Source command;
  Source peers;
  std::mutex answering = {};
  Answer last_answer = {};
  std::atomic<double> abort_time{0};  // set by a worker, read by any thread
  // Answers over MPI go to rank 0 only.
  AnswerCollector collector{
      local,
      rank,
      ranks,
      command.channel,
      rank == 0 || (peers.channel && peers.channel->may_block()) ? peers.channel : nullptr,
      [this](const Request& request) { return answer_to(request); }};
};

RequestServer::RequestServer(const Setup& setup, std::shared_ptr<LocalState> local, Actions actions,
                             Worker::Runs runs)
    : shared_(new Shared{std::move(local),
                         std::move(actions),
                         setup.config.stacks,
                         setup.launch.rank,
                         setup.launch.ranks,
                         {setup.command_channel},
                         {setup.peer_channel}}),
      period_(
          request_period(std::max<std::int64_t>(setup.launch.task ? setup.launch.task->tasks : 1,
                                                setup.launch.rank == 0 ? 1 : setup.launch.ranks))),
      // The ranks check at different times.
      next_check_(1 + period_ * setup.launch.rank / setup.launch.ranks),
      worker_(runs),
      message_worker_(runs) {}

void RequestServer::want_stacks(double now, const std::vector<int>& named, MayStop may_stop) {
  Request request = Request::make(RequestKind::stacks, named);
  request.value = may_stop == MayStop::yes ? 1 : 0;
  shared_->collector.want(now, request);
}

void RequestServer::abort_at(double now, double time) {
  Request request = Request::make(RequestKind::abort);
  request.value = static_cast<std::int64_t>(1000 * time);
  shared_->collector.want(now, request);
}

std::int64_t RequestServer::unaware_of_abort() const {
  return shared_->collector.unaware_of_abort();
}

std::optional<double> RequestServer::abort_time() const {
  const double time = shared_->abort_time;
  return time > 0 ? std::optional(time) : std::nullopt;
}

std::shared_ptr<const CollectedStacks> RequestServer::latest_stacks() const {
  return shared_->collector.latest_stacks();
}

void RequestServer::collect(double now) {
  const bool takes_commands = shared_->rank == 0;
  const bool looks_for_command = takes_commands && shared_->command.channel && now >= next_check_;
  const auto period = shared_->collector.period();
  if (!looks_for_command && !(period && now >= checked_at_ + *period)) return;
  checked_at_ = now;
  if (looks_for_command) next_check_ = now + period_;
  worker_.post_latest(ignoring_errors(
      [shared = shared_, now, takes_commands] { shared->collector.step(now, takes_commands); }));
}

void RequestServer::serve(double now, const Coverage& coverage) {
  if (shared_->rank == 0 || shared_->collector.period()) return collect(now);
  const std::shared_ptr<RequestChannel>& peers = shared_->peers.channel;
  const auto message = peers && !peers->may_block() ? peers->receive_request() : std::nullopt;
  if (message && std::exchange(last_message_, message->id) != message->id)
    message_worker_.post_latest(
        ignoring_errors([shared = shared_] { shared->answer_on(shared->peers); }));
  const std::shared_ptr<RequestChannel>& channel = peers ? peers : shared_->command.channel;
  if (!channel || now < next_check_ - period_ + channel->check_period(period_)) return;
  next_check_ = now + period_;

  const bool checks_command = shared_->command.channel && (!peers || coverage.rounds_stand_still());
  const bool checks_peers = peers && peers->may_block();
  if (!checks_command && !checks_peers) return;
  worker_.post_latest(ignoring_errors([shared = shared_, checks_command, checks_peers] {
    if (checks_peers) shared->answer_on(shared->peers);
    if (checks_command) shared->answer_on(shared->command);
  }));
}

}  // namespace rankbar::detail
