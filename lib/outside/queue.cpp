#include "outside/queue.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "logs/pattern.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "settings/parsers.hpp"

namespace rankbar::cli {

namespace {

constexpr double answer_timeout = 10;
constexpr char separator = '\x1f';

/// The fields of each line that has as many as `names`, by those names.
using Row = std::map<std::string_view, std::string>;

std::vector<Row> rows_in(const std::string& answer, const std::vector<std::string_view>& names) {
  std::vector<Row> rows;
  std::istringstream lines(answer);
  for (std::string line; std::getline(lines, line);) {
    if (std::ranges::count(line, separator) != std::ssize(names)) continue;
    std::istringstream fields(line);
    Row& row = rows.emplace_back();
    for (const std::string_view name : names) std::getline(fields, row[name], separator);
  }
  return rows;
}

/// Fills in sbatch's patterns, such as %j, which older versions of squeue leave as they are.
std::filesystem::path output_path(std::string pattern, const QueuedJob& job, Row& row) {
  const std::size_t split = job.id.find('_');
  const bool is_task = split != std::string::npos;
  if (pattern.empty() || pattern == "N/A" || pattern == "(null)")
    pattern = is_task ? "slurm-%A_%a.out" : "slurm-%j.out";
  const std::map<char, std::string> values{{'j', job.number},
                                           {'J', job.number},
                                           {'A', job.id.substr(0, split)},
                                           {'a', is_task ? job.id.substr(split + 1) : "4294967294"},
                                           {'x', job.name},
                                           {'u', row["UserName"]},
                                           {'N', row["BatchHost"]},
                                           {'n', "0"},
                                           {'t', "0"},
                                           {'s', "batch"},
                                           {'%', "%"}};
  std::string path;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const std::size_t letter =
        pattern[at] == '%' ? pattern.find_first_not_of("0123456789", at + 1) : std::string::npos;
    const auto value = letter == std::string::npos ? values.end() : values.find(pattern[letter]);
    if (value == values.end()) {
      path += pattern[at];
      continue;
    }
    const bool is_number = std::string_view("jJAant").find(value->first) != std::string_view::npos;
    path += detail::format_text("{:0>{}}", value->second,
                                is_number ? std::min(10, std::atoi(&pattern[at + 1])) : 0);
    at = letter;
  }
  return job.folder / path;
}

/// squeue leaves out the hours while there are none.
std::optional<double> seconds_in(const std::string& text) {
  return detail::parse_time(std::ranges::count(text, ':') == 1 ? "0:" + text : text);
}

QueuedJob job_of(Row& row) {
  QueuedJob job{.id = row["JobArrayID"],
                .number = row["JobID"],
                .name = row["Name"],
                .slurm = {},
                .reason = row["Reason"],
                .exit_code = {},
                .restarts = std::atoi(row["RestartCnt"].c_str()),
                .nodes = std::max(1, std::atoi(row["NumNodes"].c_str())),
                .folder = row["WorkDir"],
                .output = {},
                .errors = {},
                .script = row["Command"].substr(0, row["Command"].find(' '))};
  job.slurm.state =
      row["State"].substr(0, row["State"].find(' '));  // sacct adds who has cancelled it
  job.slurm.start = std::atoll(row["StartTime"].c_str());
  job.slurm.limit = row["TimeLimit"];
  if (job.slurm.limit != "UNLIMITED" || !job.slurm.is_alive())
    job.slurm.end = std::atoll(row["EndTime"].c_str());
  job.output = output_path(row["STDOUT"], job, row);
  job.errors = row["STDERR"].starts_with('/') ? output_path(row["STDERR"], job, row) : job.output;
  if (const auto used = seconds_in(row["TimeUsed"]);
      used && job.slurm.is_alive() && !job.is_pending()) {
    constexpr double leeway = 3;  // both times are rounded, and the answer takes a moment
    const double missing = detail::unix_time() - static_cast<double>(job.slurm.start) - *used;
    job.suspended_for = missing > leeway ? missing : 0;
  }
  // squeue gives a wait status, and sacct "code:signal".
  const int code = std::atoi(row["exit_code"].c_str());
  if (job.slurm.state == "FAILED" && code != 0)
    job.exit_code = row["exit_code"].find(':') != std::string::npos
                        ? code
                        : (code < 256 ? 128 + code : code / 256);
  return job;
}

std::optional<std::vector<QueuedJob>> ask_squeue(const std::string& selection) try {
  const std::vector<std::string_view> names{
      "JobArrayID", "JobID",     "Name",      "State",    "StartTime", "EndTime",
      "TimeLimit",  "WorkDir",   "exit_code", "UserName", "Reason",    "RestartCnt",
      "NumNodes",   "BatchHost", "STDOUT",    "STDERR",   "Command",   "TimeUsed"};
  std::string format;
  for (const std::string_view name : names)
    format += detail::format_text("{}{}:{}", format.empty() ? "" : ",", name, separator);
  // The header shows that squeue has answered, also if there is no job.
  std::vector<Row> rows =
      rows_in(detail::ask_slurm_with({"squeue", "-a", selection, "-t", "all", "-O", format},
                                     detail::copy_of_environment(), answer_timeout),
              names);
  if (rows.empty()) return std::nullopt;
  std::vector<QueuedJob> jobs;
  for (std::size_t i = 1; i < rows.size(); ++i) jobs.push_back(job_of(rows[i]));
  return jobs;
} catch (const std::system_error&) {
  return std::nullopt;
}

std::vector<QueuedJob> ask_sacct(const std::string& id) try {
  const std::string answer = detail::ask_slurm_with(
      {"sacct", "-j", id, "-X", "-n", "-p", std::string("--delimiter=") + separator, "-o",
       "JobID,JobIDRaw,JobName,State,Start,End,Timelimit,WorkDir,ExitCode,User"},
      detail::copy_of_environment(), answer_timeout);
  std::vector<QueuedJob> jobs;
  for (Row& row : rows_in(answer, {"JobArrayID", "JobID", "Name", "State", "StartTime", "EndTime",
                                   "TimeLimit", "WorkDir", "exit_code", "UserName"}))
    jobs.push_back(job_of(row));
  return jobs;
} catch (const std::system_error&) {
  return {};
}

}  // namespace

int QueuedJob::tasks() const {
  static const RE2 range(R"([\[,](\d+)(?:-(\d+)(?::(\d+))?)?)");
  re2::StringPiece rest(id);
  int tasks = 0;
  int first = 0;
  for (std::string last, stride; RE2::FindAndConsume(&rest, range, &first, &last, &stride);)
    tasks +=
        1 + std::max(0, std::atoi(last.c_str()) - first) / std::max(1, std::atoi(stride.c_str()));
  return std::max(1, tasks);
}

bool QueuedJob::is_called(const std::string& other) const {
  const bool is_task = id.find('_') != std::string::npos;
  // The last task of an array has the array's number.
  return id == other || id.starts_with(other + "_") || id.starts_with(other + "+") ||
         (is_task && number == other);
}

bool is_slurm_id(const std::string& text) {
  static const Pattern id(R"(^\d{1,10}(?:[_+]\d{1,10})?$)");
  return id.search(text).has_value();
}

std::optional<std::vector<QueuedJob>> own_queue() {
  return ask_squeue("--user=" + std::to_string(geteuid()));
}

std::vector<QueuedJob> look_up_job(const std::string& id) {
  std::vector<QueuedJob> jobs = ask_squeue("--jobs=" + id).value_or(std::vector<QueuedJob>{});
  return jobs.empty() ? ask_sacct(id) : jobs;
}

}  // namespace rankbar::cli
