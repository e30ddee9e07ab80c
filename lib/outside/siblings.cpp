#include "outside/siblings.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "os/clock.hpp"
#include "os/format.hpp"
#include "record/numbers.hpp"
#include "status/earlier_run.hpp"

namespace rankbar::cli {
namespace {

namespace fs = std::filesystem;

std::string without_numbers(const fs::path& path) {
  static const RE2 number(R"(\d+)");
  std::string name = path.filename();
  RE2::GlobalReplace(&name, number, "0");
  return name;
}

/// The few entries of its folder that come next to `path` in the order of their names.
std::vector<fs::path> neighbours_of(const fs::path& path, std::vector<fs::path> entries) {
  constexpr std::ptrdiff_t each_way = 6;
  std::erase(entries, path);
  std::ranges::sort(entries, {}, &fs::path::native);
  const std::ptrdiff_t at =
      std::ranges::lower_bound(entries, path.native(), {}, &fs::path::native) - entries.begin();
  return {entries.begin() + std::max<std::ptrdiff_t>(0, at - each_way),
          entries.begin() + std::min(std::ssize(entries), at + each_way)};
}

/// Files of the same owner, whose names differ from the log's only in numbers.
std::vector<fs::path> namesakes_of(const fs::path& log) {
  const std::string name = without_numbers(log);
  const auto namesakes_in = [&](const fs::path& folder) {
    if (name.find('0') == std::string::npos) return std::vector{folder / name};
    std::vector<fs::path> files = detail::entries_of(folder);
    std::erase_if(files, [&](const fs::path& file) {
      return file.extension().empty() != log.extension().empty() || without_numbers(file) != name;
    });
    return files;
  };
  const fs::path folder = log.parent_path();
  std::vector<fs::path> files = neighbours_of(log, namesakes_in(folder));
  for (const fs::path& other : neighbours_of(folder, detail::entries_of(folder.parent_path()))) {
    if (const std::vector<fs::path> found = namesakes_in(other); !found.empty())
      files.push_back(std::ranges::max(found));
  }
  struct stat own {};
  if (stat(log.c_str(), &own) != 0) return {};
  std::erase_if(files, [&](const fs::path& file) {
    struct stat other {};
    return stat(file.c_str(), &other) != 0 || other.st_uid != own.st_uid ||
           other.st_ino == own.st_ino;
  });
  return files;
}

bool is_sibling(const LogFile& other, const LogFile& log) {
  const Progress theirs = other.progress();
  const Progress own = log.progress();
  return theirs.ending == Ending::complete && theirs.converged != false &&
         other.reader().name_of_run() == log.reader().name_of_run() && theirs.pass == own.pass &&
         theirs.end == own.end && theirs.origin == own.origin && theirs.is_inner == own.is_inner &&
         theirs.convergence.target.has_value() == own.convergence.target.has_value() &&
         !theirs.is_far_from_the_end() && other.reader().run()->marks().size() >= 5;
}

detail::JobProgress job_at(const Mark& mark, const Progress& progress, bool has_ended) {
  const double count = progress.is_time && progress.end
                           ? (mark.position - progress.origin) / (*progress.end - progress.origin)
                           : detail::real(mark.count);
  return {{"",
           {.position = {1, has_ended, count},
            .ranks = 1,
            .is_complete = has_ended,
            .converges = progress.convergence.target.has_value()}}};
}

}  // namespace

const LogFile* find_sibling(const LogFile& log, LogShelf& shelf) {
  constexpr std::size_t most_tries = 4;
  const Progress own = log.progress();
  if (log.guess() || own.ending != Ending::none || own.moves < 2 ||
      !(own.end || own.convergence.target))
    return nullptr;
  std::error_code ignored;
  std::vector<std::pair<double, fs::path>> files;
  for (fs::path& file : namesakes_of(fs::absolute(log.path(), ignored).lexically_normal()))
    files.emplace_back(detail::modified_at(file), std::move(file));
  // Those that were written last may be running still, and the oldest are least likely to be alike.
  std::ranges::sort(files, std::greater{}, [&](const auto& file) {
    return std::pair(file.first < log.times().modified_at - 60, file.first);
  });
  files.resize(std::min(files.size(), most_tries));
  for (const auto& [time, file] : files) {
    try {
      const LogFile* other = shelf.read(file, {file.parent_path()}, false).log;
      if (is_sibling(*other, log)) return other;
    } catch (const std::runtime_error&) {
      continue;  // it is no log
    }
  }
  return nullptr;
}

bool draw_on_sibling(const LogFile& sibling, const Progress& progress, const Timeline& timeline,
                     BarStatus& bar) {
  if (!bar.eta || timeline.marks.size() < 2) return false;
  const std::vector<Mark> marks = sibling.reader().run()->marks();
  const Progress theirs = sibling.progress();
  const auto position_of = [](const Mark& mark, const Progress& of) {
    return job_at(mark, of, false).at("").position;
  };
  // Both courses are taken from where this run was first seen.
  const Mark& first = timeline.marks.front();
  const auto start = std::ranges::find_if(marks, [&](const Mark& mark) {
    return position_of(mark, theirs) >= position_of(first, progress);
  });
  if (marks.end() - start < 3) return false;
  detail::ProfileRecorder recorder;
  for (auto mark = start; mark != marks.end(); ++mark)
    recorder.observe(mark->seconds - start->seconds,
                     job_at(*mark, theirs, mark + 1 == marks.end()));
  if (recorder.profile() == nullptr) return false;

  detail::ProfileFollower follower(*recorder.profile());
  std::optional<detail::Expectation> expected;
  for (const Mark& mark : timeline.marks)
    expected = follower.observe(mark.seconds - first.seconds, job_at(mark, progress, false));
  const Mark latest{timeline.written_at, progress.position.value_or(0), progress.count()};
  if (latest.seconds > timeline.marks.back().seconds)
    expected = follower.observe(latest.seconds - first.seconds, job_at(latest, progress, false));
  if (!expected || !expected->left || expected->bars.empty() || expected->weight < 0.5)
    return false;
  const std::optional<double> own_high = bar.eta_high;
  detail::blend_eta(*expected, expected->bars.at("").left, bar);
  bar.eta_high = std::max(bar.eta_high, own_high);
  for (std::optional<double>* time : {&bar.eta, &bar.eta_low, &bar.eta_high}) {
    if (bar.at_most) *time = std::min(*time, bar.at_most);
  }
  return true;
}

}  // namespace rankbar::cli
