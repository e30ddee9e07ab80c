#include "outside/own_stop.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/replace_file.hpp"
#include "outside/host_processes.hpp"

namespace rankbar::cli {

namespace {

std::string content_of(const std::filesystem::path& path) {
  detail::FileVersion any;
  return detail::read_if_changed(path, 1 << 20, any).value_or("");
}

void rewrite(const std::filesystem::path& path, const std::string& content) {
  const std::filesystem::perms permissions = std::filesystem::status(path).permissions();
  detail::replace_file(path, content);
  std::filesystem::permissions(path, permissions);
}

}  // namespace

StopFile::StopFile(const ProgressReader& run, const Invocation& invocation) try {
  const StopRules rules = run.rules().stop.value_or(StopRules{});
  const detail::Strings paths = completed(rules.paths, invocation, &run);
  if (paths.empty() || invocation.folder.empty())
    throw std::runtime_error("its input has not been found");
  path_ = invocation.folder / paths[0];
  if (rules.replace) {
    edit(rules);
    return;
  }
  written_ = rules.text;
  detail::File::open(path_, O_WRONLY | O_CREAT | O_EXCL).write(written_);
} catch (const std::runtime_error& error) {
  throw std::runtime_error(detail::format_text("{} cannot be asked to save and end: {}",
                                               run.rules().name, error.what()));
}

void StopFile::edit(const StopRules& rules) {
  path_ = std::filesystem::canonical(path_);
  written_ = content_of(path_);
  const std::string original = written_;
  if (rules.unless && rules.unless->search(written_))
    throw std::runtime_error(
        detail::format_text(R"("{}" tells it not to read that file again)", path_.native()));
  if (!rules.replace || !RE2::Replace(&written_, rules.replace->regex(), rules.text))
    throw std::runtime_error(
        detail::format_text(R"("{}" lacks the line to change)", path_.native()));
  // OpenFOAM overlooks a change that comes within some seconds of the one before.
  constexpr double least_difference = 11;
  const double time = std::max(detail::unix_time(), detail::modified_at(path_) + least_difference);
  rewrite(path_, written_);
  original_ = original;
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {static_cast<time_t>(time) + 1, 0}}};
  utimensat(AT_FDCWD, path_.c_str(), times.data(), 0);
}

StopFile::~StopFile() {
  try {
    if (content_of(path_) != written_) return;  // the user has changed it since
    original_ ? rewrite(path_, *original_) : void(unlink(path_.c_str()));
  } catch (const std::exception&) {
    return;  // the program has removed it
  }
}

bool signal_ranks(const std::vector<pid_t>& processes, int signal) {
  const std::vector<RankProcess> ranks = ranks_among(processes);
  return std::ranges::count_if(
             ranks, [&](const RankProcess& one) { return kill(one.process, signal) == 0; }) > 0;
}

}  // namespace rankbar::cli
