#include "cli/ask_ranks.hpp"

#include <algorithm>

#include "exchange/store/directory_channel.hpp"
#include "output/output.hpp"
#include "system/clock.hpp"
#include "system/format.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

void add_snapshots(const Run& run, std::vector<RankInfo>& ranks, Problems& problems) {
  const double now = time_in(run.folder);
  for (const std::string_view suffix : {snapshot_suffix, fallback_suffix}) {
    for (const ReceivedSnapshot& received : snapshots_in(run.folder, suffix, now, problems)) {
      const Report& report = received.snapshot.report;
      if (received.snapshot.ranks != std::ssize(ranks)) continue;
      ranks.at(static_cast<std::size_t>(report.rank)) = {
          report.rank, received.snapshot.host, received.snapshot.pid,
          row_of(snapshot_in(report), report.labels), std::max(0.0, now - received.time)};
    }
  }
}

void await_answers(const Run& run, Request request, const std::set<int>& gone,
                   std::vector<Answer>& answers) {
  DirectoryChannel channel(std::make_shared<RunFolder>(run.folder));
  channel.send_request(request);
  const auto is_awaited = [&](const Answer& answer) {
    return answer.payload.empty() && !gone.contains(answer.rank);
  };
  // The first answer takes longest, as the tasks of a large array seldom look for a request.
  const double longest_gap = request.kind == RequestKind::stacks ? 8 : 5;
  double give_up_at = longest_gap + request_period(run.status.task ? run.status.task->tasks : 1);
  double asked_at = 0;
  for (const Stopwatch waited{};
       std::ranges::any_of(answers, is_awaited) && waited.seconds() < give_up_at;) {
    Wakeup().sleep(std::max(0.05, static_cast<double>(answers.size()) / 2000));
    // If somebody else has asked since, the ranks answer that request.
    const Request latest = channel.receive_request().value_or(request);
    if (latest.kind == request.kind && latest.value >= request.value) {
      request = latest;
      asked_at = waited.seconds();
    } else if (waited.seconds() > asked_at + shortest_turn) {
      request.id = Request::make(request.kind).id;
      channel.send_request(request);
      give_up_at = std::min(waited.seconds() + longest_gap, longest_wait_for_answers);
    }
    for (Answer& answer : channel.receive_answers()) {
      const auto place = std::ranges::lower_bound(answers, answer.rank, {}, &Answer::rank);
      if (answer.request != request.id || place == answers.end() || place->rank != answer.rank ||
          !place->payload.empty())
        continue;
      if (!answer.payload.empty())
        give_up_at = std::min(waited.seconds() + longest_gap, longest_wait_for_answers);
      if (answer.pid != 0) *place = std::move(answer);
    }
  }
}

}  // namespace

std::vector<Run> runs_to_ask(const Target& job, const Status& status, std::string_view what,
                             Problems& problems) {
  std::vector<Run> runs = job.runs();
  std::ranges::sort(runs, {}, &Run::written_at);
  // A run that is stale may only have a rank 0 that is stopped, so the latest such run is asked
  // too.
  if (status.state == State::stale && !runs.empty()) runs.back().status.state = State::running;
  std::erase_if(runs, [](const Run& run) { return is_last(run.status); });
  if (status.tasks) {
    problems.insert(
        format_text("{} takes one task of a job array, such as {}_N", what, job.name()));
    return {};
  }
  if (job.runs().empty()) {
    problems.insert(format_text("a status file cannot ask the ranks; give {} the job's id", what));
  } else if (runs.empty()) {
    problems.insert("the job has ended, so its ranks cannot be asked");
  }
  return runs;
}

std::vector<Answer> ask(const Run& run, Request request, const std::set<int>& gone,
                        Problems& problems) {
  std::vector<Answer> answers;
  for (const int rank : request.asked_ranks(std::clamp(run.status.ranks, 0, limits::ranks)))
    answers.push_back({request.id, rank, 0, "", ""});
  try {
    await_answers(run, request, gone, answers);
  } catch (const std::runtime_error& error) {
    problems.insert(format_text("the ranks cannot be asked through {}: {}",
                                in_quotes(run.folder.native()), error.what()));
  }
  return answers;
}

std::vector<RankInfo> ask_ranks(const Run& run, Problems& problems) {
  std::vector<RankInfo> ranks(
      static_cast<std::size_t>(std::clamp(run.status.ranks, 0, limits::ranks)));
  for (int number = 0; RankInfo & rank : ranks) rank.rank = number++;
  if (!ranks.empty()) ranks[0] = {0, run.status.host, run.status.pid};
  try {
    add_snapshots(run, ranks, problems);
  } catch (const TransientError& error) {
    problems.insert(error.what());
  }
  std::set<int> closed;
  for (const RankInfo& rank : ranks) {
    if (rank.row && rank.row->closed) closed.insert(rank.rank);
  }
  const Stopwatch waited;
  for (const Answer& answer : ask(run, Request::make(RequestKind::rank_row), closed, problems)) {
    RankInfo& rank = ranks[static_cast<std::size_t>(answer.rank)];
    if (answer.pid != 0) std::tie(rank.host, rank.pid) = std::tie(answer.host, answer.pid);
    if (!answer.payload.empty()) rank.row = decode_row(answer.payload);
    // The age of an answer is given as of the request.
    rank.age = (answer.payload.empty() ? rank.age : 0) + waited.seconds();
  }
  return ranks;
}

}  // namespace rankbar::cli
