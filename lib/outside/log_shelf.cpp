#include "outside/log_shelf.hpp"

#include <unistd.h>

#include <sstream>

#include "os/clock.hpp"
#include "os/format.hpp"
#include "os/process.hpp"
#include "os/processes.hpp"
#include "os/replace_file.hpp"
#include "outside/host_processes.hpp"
#include "runs/folders.hpp"

namespace rankbar::cli {

namespace {

void clear_old_looks(const std::filesystem::path& folder) {
  constexpr double day = 86400;
  const double now = detail::unix_time();
  if (now - detail::modified_at(folder / "cleared") < day) return;
  detail::replace_private_file(folder / "cleared", "rankbar looks 1\n");
  for (const std::filesystem::path& look : detail::entries_of(folder)) {
    if (look.extension() == ".look" && now - detail::modified_at(look) > 7 * day)
      unlink(look.c_str());
  }
}

/// The words of the one line of a script that starts a known program. Empty if several do.
detail::Strings command_in(std::string script, Programs& programs) {
  RE2::GlobalReplace(&script, R"(\\\r?\n|(?m:(?:^|\s)#.*$)|["'])", " ");
  RE2::GlobalReplace(&script, "<", " < ");
  detail::Strings found;
  std::istringstream lines(script);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream in(line);
    const detail::Strings words(std::istream_iterator<std::string>(in), {});
    if (words.empty() || words[0] == "module" || words[0] == "ml" || words[0] == "echo") continue;
    auto command = programs.find_in(words);
    if (command && !found.empty()) return {};
    if (command) found = std::move(command->arguments);
  }
  return found;
}

}  // namespace

std::optional<bool> OpenLog::is_alive() const {
  if (writer != 0) return true;
  const auto& [host, process] = log->seen_writer();
  if (process != 0 && host.view() == detail::host_name())
    return detail::is_alive(process) ? std::nullopt : std::optional(false);
  return std::nullopt;
}

LogShelf::LogShelf(std::shared_ptr<Programs> programs, ReadingOptions options,
                   const std::filesystem::path& root)
    : programs_(std::move(programs)), options_(std::move(options)) {
  if (root.empty()) return;
  try {
    const std::filesystem::path folder = root / detail::format_text("looks-{}", geteuid());
    detail::make_private_folders(folder);
    if (!detail::is_own_folder(folder)) return;
    folder_ = folder;
    clear_old_looks(folder);
  } catch (const std::system_error&) {
    return;  // then each look reads the whole log
  }
}

std::vector<pid_t> LogShelf::writers_of(const std::filesystem::path& path) {
  if (!writers_) {
    writers_.emplace();
    for (const pid_t process : own_processes()) {
      for (std::filesystem::path& file : files_written_by(process))
        writers_->emplace(std::move(file), process);
    }
  }
  std::vector<pid_t> writers;
  for (auto [one, end] = writers_->equal_range(path); one != end; ++one) {
    // This command may print to the job's own output, from the job's script.
    if (!detail::descends_from(getpid(), one->second)) writers.push_back(one->second);
  }
  return writers;
}

pid_t LogShelf::writer_of(const std::filesystem::path& path) {
  const std::vector<pid_t> writers = writers_of(path);
  const pid_t busiest = busiest_of(writers);
  return busiest != 0 || writers.empty() ? busiest : writers.back();
}

Invocation LogShelf::invocation_for(pid_t writer, Invocation otherwise) {
  Invocation own = writer != 0 ? invocation_of(writer) : Invocation{};
  if (!own.arguments.empty() && (!is_only_a_helper(writer) || programs_->find_in(own.arguments)))
    return own;
  const auto [command, is_new] = commands_of_scripts_.try_emplace(otherwise.script);
  if (is_new) command->second = command_in(otherwise.script, *programs_);
  const detail::Strings& words = command->second;
  // A name that the shell would expand may be any file.
  if (std::ranges::any_of(
          words, [](const std::string& word) { return word.find('$') != std::string::npos; }) &&
      std::ranges::count(words, "-var") + std::ranges::count(words, "-v") == 0)
    return otherwise;
  otherwise.arguments = words;
  otherwise.standard_input = with_argument("<<>", words).value_or("");
  return otherwise;
}

std::filesystem::path LogShelf::place_of(const std::filesystem::path& path) const {
  return folder_ /
         detail::format_text("{:016x}.look",
                             std::hash<std::string>{}(path.native() + options_.match.value_or("")));
}

void LogShelf::save(const LogFile& log, const std::filesystem::path& path) const try {
  if (!folder_.empty() && log.reader().run() != nullptr)
    detail::replace_private_file(place_of(path), log.saved_state());
} catch (const std::system_error&) {
  return;
}

OpenLog LogShelf::read(const std::filesystem::path& path, const Invocation& otherwise,
                       bool may_guess) {
  std::error_code ignored;
  const std::filesystem::path real = std::filesystem::weakly_canonical(path, ignored);
  std::unique_ptr<LogFile>& log = kept_[{path, may_guess}];
  if (!log) {
    log = std::make_unique<LogFile>(path, programs_, options_, may_guess);
    try {
      detail::FileVersion any;
      if (!folder_.empty())
        log->restore(detail::read_if_changed(place_of(real), 1 << 20, any).value_or(""));
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): this is the first look
    }
  }
  const pid_t writer = writer_of(real);
  const std::int64_t size_before = log->size_read();
  log->read(invocation_for(writer, otherwise));
  const bool has_changed =
      log->size_read() != size_before || (writer != 0 && writer != log->seen_writer().process);
  // A log that grows without a writer here has one elsewhere.
  if (has_changed) {
    log->note_writer({ShortText<64>(detail::host_name()), writer});
    save(*log, real);
  }
  return {log.get(), writer};
}

}  // namespace rankbar::cli
