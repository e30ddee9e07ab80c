#include "cli/stop.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "cli/ask_ranks.hpp"
#include "cli/outside_stop.hpp"
#include "os/format.hpp"
#include "output/output.hpp"
#include "text/wording.hpp"

namespace rankbar::cli {
namespace {

using namespace detail;

enum class StopReply { none, never_asks, will_stop };

StopReply ask_to_stop(const Run& run) {
  Problems problems;
  const std::optional<Answer> answer = ask(run, {Request::make(RequestKind::stop)}, problems);
  if (!problems.empty()) throw std::runtime_error(*problems.begin());
  if (!answer) return StopReply::none;
  return answer->value != 0 ? StopReply::will_stop : StopReply::never_asks;
}

std::vector<Run> runs_to_stop(Target& job) {
  if (job.runs().empty())
    throw std::runtime_error("a status file cannot stop a job; give the job's id");
  std::vector<Run> runs = job.runs();
  std::erase_if(runs, [](const Run& run) { return is_last(run.status); });
  if (runs.empty())
    throw std::runtime_error("the job is not running, so nothing was asked to stop");
  for (const Run& run : runs) {
    struct stat info {};
    if (stat(run.folder.c_str(), &info) == 0 && info.st_uid != geteuid())
      throw std::runtime_error("the job is another user's, and only its owner can stop it");
  }
  return runs;
}

}  // namespace

int stop(const std::string& target) {
  constexpr std::size_t runs_at_once = 256;  // of an array's tasks
  Target job(target);
  job.read_or_throw();
  if (job.outside()) return stop_from_outside(job);
  const std::vector<Run> runs = runs_to_stop(job);
  std::vector<StopReply> replies;
  while (replies.size() < runs.size()) {
    std::vector<std::future<StopReply>> asking;
    for (std::size_t i = replies.size(); i < std::min(runs.size(), replies.size() + runs_at_once);
         ++i)
      asking.push_back(std::async(std::launch::async, ask_to_stop, runs[i]));
    for (std::future<StopReply>& each : asking) replies.push_back(each.get());
  }
  const auto unanswered = std::ranges::count(replies, StopReply::none);
  if (unanswered > 0) {
    throw std::runtime_error(
        format_text("{} not answered, so it may not stop; try again",
                    runs.size() == 1 ? "the job has"
                                     : format_text("{} of {} runs have", unanswered, runs.size())));
  }
  // A job may have other runs beside the one that asks, but an array's tasks each need their own.
  const auto asking = std::ranges::count(replies, StopReply::will_stop);
  if (asking > 0 && asking < std::ssize(runs) && runs.front().status.task) {
    fmt::print(stderr, "rankbar: {} of {} runs have never called should_stop\n",
               std::ssize(runs) - asking, runs.size());
  }
  if (asking == 0 && runs.size() == 1 && !runs[0].status.program.empty())
    throw std::runtime_error(
        format_text(R"(no way is known to make "{}" save and end)", runs[0].status.program));
  if (asking == 0) {
    throw std::runtime_error(
        "the job has the request, but its program has never called should_stop, and stops only if "
        "it does");
  }
  const bool is_wrapped =
      std::ranges::none_of(runs, [](const Run& run) { return run.status.program.empty(); });
  fmt::print("{}: the job has the request, and {}\n", printable(target),
             is_wrapped ? "its program is asked to save and end" : "should_stop will turn true");
  return 0;
}

}  // namespace rankbar::cli
