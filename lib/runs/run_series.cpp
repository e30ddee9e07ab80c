#include "runs/run_series.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <set>

#include "os/file.hpp"
#include "os/format.hpp"
#include "os/processes.hpp"
#include "os/replace_file.hpp"
#include "output/output.hpp"
#include "runs/folders.hpp"
#include "runs/last_updates.hpp"
#include "status/reading.hpp"

namespace rankbar::detail {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view ended_mark = "rankbar 1: rank 0 has ended\n";

/// Empty if there is no such file, or rank 0 has only just created it.
std::string content_of(const fs::path& file, std::size_t limit) {
  FileVersion any;
  return modified_at(file) > 0 ? read_if_changed(file, limit, any).value_or("") : "";
}

std::string invitation_text(const fs::path& run) { return content_of(run / invitation_name, 4096); }

double last_write_in(const fs::path& run) {
  return std::max(modified_at(run), modified_at(run / last_updates_name));
}

/// Of a run that nobody has written to since this process began. If it only lacks a rank 0, or rank
/// 0 has given up on some ranks, this process may still be one of them.
bool is_of_an_ended_launch(const fs::path& run, const LastUpdates& left) try {
  const auto has_failed = [](const Update& update) {
    return job_in(update.entries).counts.failed > 0;
  };
  return std::ranges::any_of(left.of_ranks, has_failed) ||
         has_ended(status_from_json(content_of(run / status_name, most_status_bytes)).state);
} catch (const std::runtime_error&) {
  return false;
}

}  // namespace

fs::path RunSeries::run(int number) const { return format_text("{}.{}", stem_.native(), number); }

bool RunSeries::has_rank_0(const fs::path& run) { return modified_at(run / invitation_name) > 0; }

double RunSeries::time_in_files() const { return time_in(stem_.parent_path().parent_path()); }

bool RunSeries::is_older_than_this_process(const fs::path& run, double now) {
  return now - last_write_in(run) > age_of_process(getpid());
}

bool RunSeries::is_closed_to(int rank, int number, double now) const {
  const fs::path folder = run(number);
  if (!refresh_folder(folder)) return false;
  if (rank == 0 && has_rank_0(folder)) return true;
  // Rank 0 writes what it knows before it marks its invitation, so the mark is read first.
  const bool is_over = invitation_text(folder) == ended_mark;
  const LastUpdates left = read_last_updates(folder);
  if ((is_over && left.of_rank_0.empty()) ||
      std::ranges::count(left.of_ranks, rank, &Update::rank) > 0 ||
      std::ranges::count(left.of_rank_0, rank, &Update::rank) > 0)
    return true;
  if (is_one_launch_ || (left.of_ranks.empty() && !has_rank_0(folder))) return false;
  return now - last_write_in(folder) > open_for ||
         (is_older_than_this_process(folder, now) && is_of_an_ended_launch(folder, left));
}

int RunSeries::first_open_to(int rank) const {
  // Old runs may have been archived, so the numbers can have gaps.
  std::set<int, std::greater<>> numbers;
  for (const fs::path& other : entries_of(stem_.parent_path())) {
    if (other.stem() == stem_.filename() && other.has_extension())
      numbers.insert(std::atoi(other.extension().native().substr(1).c_str()));
  }
  const double now = numbers.empty() || is_one_launch_ ? 0 : time_in_files();
  for (const int number : numbers) {
    if (is_closed_to(rank, number, now)) return number + 1;
  }
  return numbers.empty() ? 1 : *numbers.rbegin();
}

fs::path RunSeries::take_next_run() const {
  for (int number = first_open_to(0);; ++number) {
    make_private_folders(run(number));
    const fs::path file = run(number) / invitation_name;
    if (File(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) return run(number);
    if (errno != EEXIST) throw_errno();
  }
}

std::optional<Invitation> RunSeries::invitation_in(const fs::path& run) {
  if (!refresh_folder(run.parent_path()) || !refresh_folder(run)) return std::nullopt;
  // Another user's could send this rank's counts and stacks anywhere.
  if (!is_own_folder(run.parent_path()) || !is_own_folder(run)) return std::nullopt;
  try {
    const std::string text = invitation_text(run);
    if (text.empty() || text == ended_mark) return std::nullopt;
    return decode_invitation(text);
  } catch (const TransientError&) {
    return std::nullopt;  // over NFS it may have been replaced just now
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        format_text(R"("{}" {})", (run / invitation_name).native(), error.what()));
  }
}

void RunSeries::post(const fs::path& run, const Invitation& invitation) {
  replace_private_file(run / invitation_name, encode(invitation));
}

void RunSeries::take_down(const fs::path& run) {
  replace_private_file(run / invitation_name, ended_mark);
}

}  // namespace rankbar::detail
