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

/// Several runs may have appended to a file, even at once. The last line's comes last.
std::vector<RunHistory> runs_in(std::vector<Status> statuses) {
  std::vector<RunHistory> runs;
  std::map<std::pair<std::string, int>, std::size_t> of_process;
  std::size_t latest = 0;
  for (Status& status : statuses) {
    const auto [place, is_new] = of_process.try_emplace({status.host, status.pid}, runs.size());
    if (!is_new) {
      const Status& before = runs[place->second].back();
      if ((status.elapsed < before.elapsed || is_last(before)) &&
          std::abs(start_of(status) - start_of(before)) > 0.001)
        place->second = runs.size();
    }
    latest = place->second;
    if (latest == runs.size()) runs.emplace_back();
    runs[latest].push_back(std::move(status));
  }
  std::rotate(runs.begin() + static_cast<std::ptrdiff_t>(latest),
              runs.begin() + static_cast<std::ptrdiff_t>(latest) + 1, runs.end());
  return runs;
}

/// The report is on the last line's run, and on the attempts that its job has made before it.
JobHistory history_in_file(const fs::path& path, Problems& problems) {
  FileVersion version;
  std::vector<RunHistory> histories = runs_in(statuses_in(path, version, problems));
  const auto in_all = static_cast<int>(histories.size());
  const Status last = histories.back().back();
  const auto is_of_other_work = [&](const RunHistory& history) {
    const Status& one = history.back();
    return one.job.empty() || one.job != last.job || one.name != last.name || one.task ||
           one.time > start_of(last);
  };
  histories.erase(std::remove_if(histories.begin(), histories.end() - 1, is_of_other_work),
                  histories.end() - 1);

  const double now = time_in(fs::absolute(path).parent_path());
  std::vector<Run> runs;
  for (RunHistory& history : histories) {
    Status end = history.back();
    end.period = std::max({end.period, 1.0, end.elapsed / 100});  // of a history's lines
    const bool is_latest = &history == &histories.back();
    Run& run = runs.emplace_back(is_latest ? as_it_stands(std::move(end), version, now)
                                           : as_it_stands(std::move(end), {}, now));
    if (!is_latest && !is_last(run.status)) run.status.state = State::stale;
    run.written_at = history.back().time;  // the file's own time is that of the last line alone
    history.push_back(run.status);
  }
  const double first_attempt = start_of_attempts(runs);
  const auto is_left_out = [&](const Run& run) { return run.written_at <= first_attempt; };
  const auto left_out = std::find_if_not(runs.begin(), runs.end() - 1, is_left_out) - runs.begin();
  runs.erase(runs.begin(), runs.begin() + left_out);
  histories.erase(histories.begin(), histories.begin() + left_out);

  JobHistory history{runs.size() > 1 ? side_by_side(runs) : runs[0].status, std::move(histories),
                     in_all - static_cast<int>(runs.size())};
  history.runs_of_earlier_attempts =
      static_cast<std::size_t>(std::count_if(runs.begin(), runs.end() - 1, [&](const Run& run) {
        return run.written_at < start_of(history.now);
      }));
  return history;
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
  const bool is_file = !options.match && names_a_file(target) && holds_statuses(target);
  Target job(target, options);
  JobHistory history = is_file ? history_in_file(target, problems) : history_of_job(job, problems);
  Problems told;
  tell(problems, told);
  return history;
}

}  // namespace rankbar::cli
