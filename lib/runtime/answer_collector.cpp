#include "runtime/answer_collector.hpp"

#include <algorithm>

#include "status/stack_groups.hpp"
#include "system/process.hpp"

namespace rankbar::detail {
namespace {

/// One channel may work though the other does not.
template <class Call>
void try_channel(const std::shared_ptr<RequestChannel>& channel, Call call) try {
  if (channel) call(*channel);
} catch (const std::runtime_error&) {
  return;
}

}  // namespace

AnswerCollector::AnswerCollector(std::shared_ptr<LocalState> local, int rank, int ranks,
                                 std::shared_ptr<RequestChannel> command,
                                 std::shared_ptr<RequestChannel> peers,
                                 std::function<Answer(const Request&)> answer_to)
    : local_(std::move(local)),
      rank_(rank),
      ranks_(ranks),
      command_(std::move(command)),
      peers_(std::move(peers)),
      answer_to_(std::move(answer_to)) {}

void AnswerCollector::want(double now, const Request& request) {
  const std::lock_guard lock(mutex_);
  wanted_ = {now, request};
}

std::shared_ptr<const CollectedStacks> AnswerCollector::latest_stacks() const {
  const std::lock_guard lock(mutex_);
  return stacks_;
}

std::optional<double> AnswerCollector::period() const {
  const std::lock_guard lock(mutex_);
  if (!wanted_ && awaited_ == 0) return std::nullopt;
  return std::max(0.1, static_cast<double>(awaited_) / 2000);
}

/// It lists every rank that is asked, so that even one that never answers has a host and a pid.
void AnswerCollector::start(double now, const Request& request, bool is_own) {
  current_ = {request, now, is_own};
  std::vector<Answer>& answers = current_->answers;
  const std::vector<int> asked = request.asked_ranks(ranks_);
  std::unique_lock lock(local_->mutex);
  for (const int rank : asked)
    answers.push_back(
        {request.id, rank, local_->locations.pid_of(rank), local_->locations.host_of(rank), ""});
  lock.unlock();
  try_channel(peers_, [&](RequestChannel& peers) { peers.send_request(request); });
  try_channel(is_own ? command_ : nullptr, [&](RequestChannel& directory) {
    directory.send_request(request);
    last_in_directory_ = request.id;
  });
  answers.at(static_cast<std::size_t>(rank_)) = answer_to_(request);
}

/// The ranks know only the latest request, so the command's and an alert's take turns.
bool AnswerCollector::start_next(double now, bool looks_for_command) {
  std::optional<Request> from_command;
  try_channel(looks_for_command ? command_ : nullptr,
              [&](RequestChannel& directory) { from_command = directory.receive_request(); });
  if (from_command && std::exchange(last_in_directory_, from_command->id) != from_command->id) {
    start(now, *from_command, false);
    return true;
  }
  std::unique_lock lock(mutex_);
  const std::optional<Wanted> wanted = wanted_;
  lock.unlock();
  if (!wanted) return false;
  Request request = wanted->request;
  const bool is_under_way =
      current_ && current_->request.kind == request.kind && current_->asked_at >= wanted->since;
  const bool is_commands_turn = current_ && !current_->is_own &&
                                request.kind != RequestKind::abort &&
                                now < current_->asked_at + shortest_turn;
  if (is_under_way || is_commands_turn) return false;
  request.id = Request::make(request.kind).id;
  start(now, request, true);
  return true;
}

/// Returns whether any was new.
bool AnswerCollector::add_answers(RequestChannel& from) {
  bool is_new = false;
  for (Answer& answer : from.receive_answers()) {
    const auto place = std::ranges::lower_bound(current_->answers, answer.rank, {}, &Answer::rank);
    if (answer.request != current_->request.id || answer.payload.empty() ||
        place == current_->answers.end() || place->rank != answer.rank || !place->payload.empty())
      continue;
    *place = std::move(answer);
    is_new = true;
  }
  return is_new;
}

void AnswerCollector::publish(bool is_over) {
  const auto& [request, asked_at, is_own, answers] = *current_;
  if (request.kind != RequestKind::stacks) return;
  CollectedStacks stacks{asked_at, group_stacks(answers, ranks_, request.named), {}, is_over};
  for (const Answer& answer : answers) {
    if (answer.payload.empty()) stacks.missing.push_back(answer.rank);
  }
  const std::lock_guard lock(mutex_);
  stacks_ = std::make_shared<const CollectedStacks>(std::move(stacks));
  if (is_over && wanted_ && wanted_->request.kind == request.kind && asked_at >= wanted_->since)
    wanted_.reset();
}

void AnswerCollector::step(double now, bool looks_for_command) {
  bool changed = start_next(now, looks_for_command);
  if (!current_) return;
  const auto is_complete = [&] {
    return std::ranges::count(current_->answers, "", &Answer::payload) == 0;
  };
  const auto add = [&](RequestChannel& from) { changed = add_answers(from) || changed; };
  try_channel(peers_, add);
  // The command reads the ranks' files itself.
  if (current_->request.kind != RequestKind::rank_row && !is_complete()) try_channel(command_, add);
  if (current_->request.kind == RequestKind::abort)
    unaware_of_abort_ = std::min<std::int64_t>(
        unaware_of_abort_, std::ranges::count(current_->answers, "", &Answer::payload));
  const bool is_over = is_complete() || now >= current_->asked_at + longest_wait_for_answers;
  if (changed || is_over) publish(is_over);
  try_channel(changed && looks_for_command ? command_ : nullptr,
              [&](RequestChannel& directory) { directory.send_answers(0, current_->answers); });
  if (is_over) current_.reset();
  const std::lock_guard lock(mutex_);
  awaited_ = current_ ? current_->answers.size() : 0;
}

}  // namespace rankbar::detail
