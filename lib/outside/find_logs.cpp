#include "outside/find_logs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>

#include "logs/skimmer.hpp"
#include "os/clock.hpp"
#include "os/format.hpp"
#include "outside/host_processes.hpp"
#include "outside/log_status.hpp"
#include "record/numbers.hpp"

namespace rankbar::cli {

namespace {

namespace fs = std::filesystem;

constexpr double clock_leeway = 5;  // between the controller and a file server

bool is_named_like_a_log(const fs::path& file) {
  static const Pattern name(
      R"((?i)^log|^(?:std)?out|\.(?:log|out|err|txt|[oe]\d+)(?:\.\d+)?$|^rsl\.)");
  return name.search(file.filename().native()).has_value();
}

/// Other ranks' copies of a log, backups, and what is known to be input or data.
bool is_passed_over(const fs::path& file) {
  static const Pattern name(
      R"(^[.#]|~$|^(?:rsl\.\w+|STD(?:OUT|ERR))\.0*[1-9]\d*$|^processor\d+$|^(?:CHG|WAVE|XDAT|PRO|DOS)CAR$|)"
      R"(\.(?:xyz|dcd|xtc|trr|cpt|nc|h5|pt|npy|cube|vt[kup]|lammpstrj|xml|json|py|sh|c|cpp|f90|md|rst|html|ipynb)$)");
  return name.search(file.filename().native()).has_value();
}

struct Candidate {
  fs::path path;
  double modified_at = 0;
};

/// The files that were written in that time, the newest first. A home folder may be huge, so the
/// search is bounded.
std::vector<Candidate> files_under(const fs::path& top, int depth, double from, double to) {
  constexpr std::size_t most_entries = 3000;
  constexpr std::size_t most_files = 32;
  std::vector<Candidate> files;
  std::size_t seen = 0;
  for (std::deque<std::pair<fs::path, int>> folders{{top, 0}};
       !folders.empty() && seen < most_entries; folders.pop_front()) {
    const auto [folder, level] = folders.front();
    for (fs::path& entry : detail::entries_of(folder)) {
      struct stat state {};
      if (is_passed_over(entry) || (++seen > most_entries && !is_named_like_a_log(entry)) ||
          stat(entry.c_str(), &state) != 0)
        continue;
      const double time = static_cast<double>(state.st_mtim.tv_sec) +
                          1e-9 * static_cast<double>(state.st_mtim.tv_nsec);
      // A folder changes when a log is made in it, but not when an old one is written anew.
      if (S_ISDIR(state.st_mode) && level < depth)
        time >= from ? void(folders.emplace(folders.begin() + 1, entry, level + 1))
                     : void(folders.emplace_back(entry, level + 1));
      if (S_ISREG(state.st_mode) && state.st_size > 0 && time >= from && time <= to)
        files.push_back({std::move(entry), time});
    }
  }
  std::ranges::sort(files, std::greater{}, [](const Candidate& one) {
    return std::pair(is_named_like_a_log(one.path) || one.path.filename() == "OUTCAR",
                     one.modified_at);
  });
  files.resize(std::min(files.size(), most_files));
  return files;
}

std::optional<OpenLog> try_to_read(const fs::path& file, const Invocation& invocation,
                                   bool may_guess, LogShelf& shelf) try {
  // The user's pattern would fit many a file of data.
  if ((shelf.options().match || shelf.options().as) && !may_guess) return std::nullopt;
  const OpenLog open = shelf.read(file, invocation, may_guess);
  if (open.log->reader().run() == nullptr) return std::nullopt;
  // A script or a note may only mention what a program prints.
  const Progress progress = open.log->progress();
  const bool is_a_log = may_guess || open.writer != 0 || progress.lines > 0 ||
                        progress.ending != Ending::none || progress.end ||
                        progress.convergence.ends_the_work();
  return is_a_log ? std::optional(open) : std::nullopt;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

/// How much a log says, of several that one program writes.
auto worth_of(const OpenLog& open) {
  const Progress progress = open.log->progress();
  return std::tuple(progress.lines > 0, progress.end || progress.convergence.limit,
                    open.log->reader().run()->marks().size() > 1, progress.ending != Ending::none,
                    open.log->times().modified_at);
}

/// Whether the later of two logs goes on where the other has ended, and is not written beside it.
bool is_another_step(const OpenLog& earlier, const OpenLog& later) {
  const Progress before = earlier.log->progress();
  return earlier.log->reader().name_of_run() != later.log->reader().name_of_run() ||
         (before.ending != Ending::none &&
          earlier.log->times().modified_at <= later.log->times().born_at);
}

std::vector<OpenLog> in_order(std::vector<OpenLog> logs) {
  const auto is_guess = [](const OpenLog& open) { return open.log->guess().has_value(); };
  const auto shows_progress = [&](const OpenLog& open) {
    return !is_guess(open) && open.log->progress().lines > 0;
  };
  // A known program that has ended may be followed by one that is not known.
  const auto newest_known = std::ranges::max_element(logs, {}, [&](const OpenLog& open) {
    return std::pair(shows_progress(open), open.log->times().modified_at);
  });
  if (newest_known != logs.end() && shows_progress(*newest_known)) {
    const double until = newest_known->log->progress().ending == Ending::none
                             ? detail::never
                             : newest_known->log->times().modified_at + 60;
    std::erase_if(logs, [&](const OpenLog& open) {
      return is_guess(open) && open.log->times().modified_at < until;
    });
  }
  std::ranges::sort(logs, {}, [](const OpenLog& open) { return open.log->times().modified_at; });
  std::vector<OpenLog> steps;
  for (const OpenLog& open : logs) {
    const auto same = std::ranges::find_if(
        steps, [&](const OpenLog& earlier) { return !is_another_step(earlier, open); });
    const bool is_better = same == steps.end() || worth_of(open) > worth_of(*same);
    const OpenLog best = is_better ? open : *same;
    if (same != steps.end()) steps.erase(same);
    steps.push_back(best);
  }
  return steps;
}

std::string text_of_script(const fs::path& script) try {
  detail::FileVersion any;
  return script.is_absolute() ? detail::read_if_changed(script, 256 << 10, any).value_or("") : "";
} catch (const std::runtime_error&) {
  return "";
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return file.native().starts_with((folder / "").native());
}

/// Whether the path below the job's folder has this number, and not as a part of a longer one.
bool has_number(const fs::path& file, const QueuedJob& job, const std::string& number) {
  return RE2::PartialMatch(file.lexically_relative(job.folder).native(),
                           R"((^|\D)0*)" + RE2::QuoteMeta(number) + R"((\D|$))");
}

/// A file in the job's folder is the job's, unless another of the user's jobs could as well have
/// written it.
bool may_be_of_another_job(const Candidate& file, const QueuedJob& job, const std::string& script,
                           const std::vector<QueuedJob>& queue) {
  const std::size_t split = job.id.find('_');
  return std::ranges::any_of(queue, [&](const QueuedJob& other) {
    const bool ran_then =
        !other.is_pending() && file.modified_at >= detail::real(other.slurm.start) &&
        (other.slurm.is_alive() || file.modified_at <= detail::real(other.slurm.end) + 1);
    if (other.id == job.id || !ran_then) return false;
    if (file.path == other.output || file.path == other.errors) return true;
    if (other.folder.native().size() < job.folder.native().size() ||
        !is_inside(file.path, other.folder))
      return false;
    if (other.folder != job.folder) return true;
    if (has_number(file.path, job, job.number) && split == std::string::npos) return false;
    if (split != std::string::npos && other.is_called(job.id.substr(0, split)))
      return !has_number(file.path, job, job.id.substr(split + 1)) ||
             has_number(file.path, job, other.id.substr(split + 1));
    const std::string name = *file.path.lexically_relative(job.folder).begin();
    return script.find(name) == std::string::npos || other.script.empty() ||
           text_of_script(other.script).find(name) != std::string::npos;
  });
}

/// A file that the job has written to may still end in an earlier job's run: the job may have only
/// begun to append to it, or have copied it.
bool holds_an_older_run(const OpenLog& open, const QueuedJob& job, const std::string& script) {
  static const Pattern appending(R"(>>|open-mode[= ]append|tee +-a)");
  const LogFile& log = *open.log;
  const auto [modified_at, born_at] = log.times();
  const double start = detail::real(job.slurm.start);
  const OutputReader::State& state = log.reader().state();
  const LogClock& clock = log.reader().run()->state().clock;
  const bool has_paused = log.progress().ending != Ending::none ||
                          !state.last_words.view().empty() ||
                          state.lines_since_position > state.most_lines_between_positions;
  const bool is_too_long = clock.elapsed() > modified_at - start + 2 * clock_leeway;
  if (born_at >= start - clock_leeway) {
    const bool is_written_at_once = modified_at - born_at < 0.05 && log.progress().lines > 2;
    return open.writer == 0 && log.path() != job.output && (is_too_long || is_written_at_once);
  }
  if (!has_paused) return false;
  // The log's time zone may be another, by up to a day.
  if (const auto own = start_by_own_date(log); own && *own >= start - clock_leeway) return false;
  if (is_too_long ||
      (state.are_of_the_scheduler && job.slurm.is_alive() && job.slurm.state != "COMPLETING"))
    return true;
  return job.slurm.is_alive() && log.progress().lines > 0 &&
         (job.restarts > 0 || appending.search(script));
}

}  // namespace

std::vector<OpenLog> logs_in_folder(const fs::path& folder, LogShelf& shelf) {
  std::vector<OpenLog> logs;
  for (int depth = 0; depth <= 2 && logs.empty(); depth += 2) {
    for (const Candidate& file : files_under(folder, depth, 0, detail::never)) {
      if (auto open = try_to_read(file.path, {file.path.parent_path()},
                                  is_named_like_a_log(file.path), shelf))
        logs.push_back(*open);
    }
  }
  return in_order(std::move(logs));
}

std::vector<OpenLog> logs_of_job(const QueuedJob& job, const std::vector<QueuedJob>& queue,
                                 LogShelf& shelf) {
  // A job that has ended may take a while to be killed, and a later one may have used its files.
  const double from = detail::real(job.slurm.start);
  const double to =
      job.slurm.is_alive() || job.slurm.end == 0
          ? detail::never
          : detail::real(job.slurm.end) +
                (job.slurm.state == "COMPLETED" || job.slurm.state == "FAILED" ? clock_leeway : 90);
  const std::string script = text_of_script(job.script);
  std::vector<Candidate> files = files_under(job.folder, 2, from, to);
  for (const fs::path& own : {job.errors, job.output}) {
    std::erase_if(files, [&](const Candidate& file) { return file.path == own; });
    if (const double time = detail::modified_at(own); time >= from && time <= to)
      files.push_back({own, time});
  }
  std::vector<OpenLog> logs;
  std::vector<OpenLog> contested;
  for (const Candidate& file : files) {
    const bool is_own = file.path == job.output || file.path == job.errors;
    const std::vector<pid_t> writers = is_own ? std::vector<pid_t>{} : shelf.writers_of(file.path);
    const bool is_contested = !is_own && may_be_of_another_job(file, job, script, queue);
    // A writer that has just ended has no variables.
    std::set<std::string> ids;
    for (const pid_t writer : writers) {
      if (auto id = variable_of(writer, "SLURM_JOB_ID")) ids.insert(*std::move(id));
    }
    if (writers.empty() ? is_contested : ids != std::set{job.number}) continue;
    const Invocation invocation{.folder = is_own ? job.folder : file.path.parent_path(),
                                .script = script};
    const auto open =
        try_to_read(file.path, invocation, is_own || is_named_like_a_log(file.path), shelf);
    if (open && !holds_an_older_run(*open, job, script))
      (is_contested ? contested : logs).push_back(*open);
  }
  // A job on another host may be writing to those too.
  if (std::ranges::none_of(logs, [](const OpenLog& open) {
        return !open.log->guess() && open.log->progress().lines > 0;
      }))
    logs.insert(logs.end(), contested.begin(), contested.end());
  return in_order(std::move(logs));
}

std::string last_words_in(const fs::path& path, double written_since) try {
  constexpr off_t tail = 64 << 10;
  if (detail::modified_at(path) < written_since) return "";
  const detail::File file = detail::File::open(path, O_RDONLY | O_NONBLOCK);
  lseek(file.descriptor(), std::max<off_t>(0, lseek(file.descriptor(), 0, SEEK_END) - tail),
        SEEK_SET);
  OutputReader reader(std::make_shared<Programs>(), {}, nullptr);
  read_lines(file.read(tail), reader);
  return std::string(reader.state().last_words.view());
} catch (const std::system_error&) {
  return "";
}

}  // namespace rankbar::cli
