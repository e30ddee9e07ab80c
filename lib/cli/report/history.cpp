#include "cli/report/history.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "cli/target.hpp"
#include "os/file.hpp"
#include "os/format.hpp"
#include "output/output.hpp"
#include "outside/log_status.hpp"
#include "runs/folders.hpp"
#include "status/attempts.hpp"
#include "status/reading.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;
using namespace detail;

constexpr std::size_t most_history_bytes = std::size_t{256} << 20;

/// A tool such as jq spreads each Status over many lines. The first of those ends in its opening
/// brace.
void join_lines_of_values(std::string& text) {
  const auto is_alone = [&](std::size_t at) {
    return text.compare(at + 1, 1, "\n") == 0 || text.compare(at + 1, 2, "\r\n") == 0;
  };
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (depth == 0 && text[at] == '{' && is_alone(at))
      depth = 1;
    else if (depth > 0 && text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1U : 0U;
    } else if (depth > 0) {
      depth += text[at] == '{' ? 1 : (text[at] == '}' ? -1 : 0);
      if (text[at] == '\n') text[at] = ' ';
    }
  }
}

/// A job that is killed may leave half a line, and the next one appends to that.
std::vector<Status> statuses_in(const fs::path& path, FileVersion& version,
                                Problems& problems) try {
  constexpr int most_bad_lines = 100;
  std::string text = read_named_file(path, most_history_bytes, version);
  join_lines_of_values(text);
  std::istringstream lines(std::move(text));
  std::vector<Status> statuses;
  std::string first_problem;
  int bad_lines = 0;
  int number = 0;
  for (std::string line; bad_lines < most_bad_lines && std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      statuses.push_back(status_from_json(line));
    } catch (const std::runtime_error& error) {
      if (bad_lines++ == 0) first_problem = format_text("line {} {}", number, error.what());
    }
  }
  if (statuses.empty() || bad_lines == most_bad_lines)
    throw std::runtime_error(bad_lines == 0 ? "is empty" : "is no history: " + first_problem);
  if (bad_lines > 0) {
    problems.insert(format_text(R"(in "{}", {}; lines passed over: {})", path.native(),
                                first_problem, bad_lines));
  }
  return statuses;
} catch (const std::runtime_error& error) {
  throw std::runtime_error(format_text(R"("{}" {})", path.native(), error.what()));
}

/// Several jobs may have appended to the file, even at once. The report is on the last line's.
JobHistory history_in_file(const fs::path& path, Problems& problems) {
  FileVersion version;
  std::map<std::pair<std::string, int>, RunHistory> by_process;
  RunHistory* latest = nullptr;
  int runs = 0;
  for (Status& status : statuses_in(path, version, problems)) {
    latest = &by_process[{status.host, status.pid}];
    if (!latest->empty() && (status.elapsed < latest->back().elapsed || is_last(latest->back())) &&
        std::abs(start_of(status) - start_of(latest->back())) > 0.001)
      latest->clear();
    if (latest->empty()) ++runs;
    latest->push_back(std::move(status));
  }
  Status now = latest->back();
  now.period = std::max({now.period, 1.0, now.elapsed / 100});  // of a history's lines
  now = as_it_stands(std::move(now), version, time_in(fs::absolute(path).parent_path())).status;
  latest->push_back(now);
  return {std::move(now), {std::move(*latest)}, runs - 1};
}

JobHistory history_of_job(Target& job, Problems& problems) {
  JobHistory history{job.read_or_throw(), {}};
  if (const auto& view = job.outside()) {
    history.runs.push_back(view->open.log != nullptr ? history_of_log(*view->open.log, history.now)
                                                     : RunHistory{});
    history.runs[0].push_back(history.now);
    return history;
  }
  std::vector<Run> runs = job.runs();
  std::ranges::sort(runs, {}, [](const Run& run) { return start_of(run.status); });
  const auto is_earlier = [&](const Run& run) {
    return &run != &runs.back() && run.status.time < start_of(history.now);
  };
  // `rankbar run` has a run without bars beside that of a program that uses rankbar itself.
  const auto is_repeated = [&](const Run& run) {
    return run.status.bars.empty() && std::ranges::any_of(runs, [&](const Run& other) {
             return !other.status.bars.empty() && start_of(other.status) < run.status.time &&
                    start_of(run.status) < other.status.time;
           });
  };
  const double first_attempt = history.now.tasks ? never : start_of_attempts(runs);
  for (const Run& run : runs) {
    const bool is_left_out = is_earlier(run) && run.written_at <= first_attempt;
    if (is_left_out) ++history.runs_left_out;
    if (is_left_out || is_repeated(run)) continue;
    if (is_earlier(run)) ++history.runs_of_earlier_attempts;
    RunHistory& statuses = history.runs.emplace_back();
    // An array may have thousands of histories, and its report has no charts.
    if (!history.now.tasks && modified_at(run.folder / history_name) > 0) {
      try {
        FileVersion any;
        statuses = statuses_in(run.folder / history_name, any, problems);
      } catch (const std::runtime_error& error) {
        problems.insert(error.what());
      }
    }
    std::erase_if(statuses,
                  [&](const Status& status) { return status.elapsed > run.status.elapsed; });
    statuses.push_back(run.status);
  }
  return history;
}

}  // namespace

JobHistory read_history(const std::string& target, const ReadingOptions& options) {
  Problems problems;
  std::error_code ignored;
  // As for `rankbar status`, a job goes before a file of the same plain name.
  const bool is_file = fs::exists(target, ignored) && !fs::is_directory(target, ignored) &&
                       !options.match && holds_statuses(target) &&
                       (target.find('/') != std::string::npos ||
                        entries_of(job_folder(shared_directory(), target)).empty());
  Target job(target, options);
  JobHistory history = is_file ? history_in_file(target, problems) : history_of_job(job, problems);
  Problems told;
  tell(problems, told);
  return history;
}

}  // namespace rankbar::cli
