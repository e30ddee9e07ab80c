#include "cli/ask_ranks.hpp"

#include <algorithm>

#include "control/request_files.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "output/output.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

std::optional<Answer> await_answer(const Run& run, Question question) {
  constexpr double longest_survey = 30;
  constexpr double turn = 2.5;  // that another's request gets before this one takes its place
  write_request(run.folder, question);
  // The tasks of a large array seldom look for a request. If rank 0 has just frozen, rank 1 has yet
  // to find that out.
  const double patience = 8 + request_period(run.status.task ? run.status.task->tasks : 1);
  double give_up_at = patience;
  bool has_begun = false;
  FileVersion seen;
  for (const Stopwatch waited{}; waited.seconds() < give_up_at; Wakeup().sleep(0.05)) {
    if (auto answer = read_new_answer(run.folder, seen);
        answer && answer->request == question.request.id) {
      if (answer->value != answer_follows) return answer;
      // An alert's survey may come first.
      if (!std::exchange(has_begun, true)) give_up_at = waited.seconds() + 2 * longest_survey;
    }
    // There is one request at a time. If somebody else has asked the same since, one answer serves
    // both.
    const Request latest = read_own_request(run.folder).value_or(question).request;
    if (latest.id == question.request.id) continue;
    if (latest.kind == question.request.kind && latest.value >= question.request.value) {
      question.request = latest;
      seen = {};
    } else if (!has_begun && waited.seconds() > give_up_at - patience + turn &&
               waited.seconds() < longest_survey) {
      question.request.id = Request::make(latest.kind).id;
      write_request(run.folder, question);
      give_up_at = waited.seconds() + patience;
    }
  }
  return std::nullopt;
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
  if (job.outside()) {
    problems.insert(format_text("{} needs a job that uses rankbar", what));
  } else if (job.runs().empty()) {
    problems.insert(format_text("a status file cannot ask the ranks; give {} the job's id", what));
  } else if (runs.empty()) {
    problems.insert("the job has ended, so its ranks cannot be asked");
  }
  return runs;
}

std::optional<Answer> ask(const Run& run, Question question, Problems& problems) try {
  return await_answer(run, std::move(question));
} catch (const std::runtime_error& error) {
  problems.insert(format_text("the ranks cannot be asked through {}: {}",
                              in_quotes(run.folder.native()), error.what()));
  return std::nullopt;
}

std::vector<RankState> ask_ranks(const Run& run, const Question& question, Problems& problems) {
  std::optional<Answer> answer = ask(run, question, problems);
  std::vector<RankState> ranks = answer ? std::move(answer->ranks) : std::vector<RankState>{};
  ranks.resize(static_cast<std::size_t>(std::clamp(run.status.ranks, 1, limits::ranks)));
  for (int number = 0; RankState & rank : ranks) rank.rank = number++;
  if (ranks[0].pid == 0)
    std::tie(ranks[0].host, ranks[0].pid) = std::tie(run.status.host, run.status.pid);
  return ranks;
}

}  // namespace rankbar::cli
