#include "runs/folder_meeting.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "os/format.hpp"
#include "os/processes.hpp"
#include "runs/folders.hpp"
#include "runs/last_updates.hpp"

namespace rankbar::detail {

/// What the worker's tasks use. They may outlive the meeting.
struct FolderMeeting::Shared {
  /// Whether the rank 0 whose invitation is in the present run is not the one to join.
  bool should_move_on(const Invitation& invitation) const {
    const std::filesystem::path run = series.run(number);
    const LinkClient::State state = options.client->state_of(invitation.key);
    if (state == LinkClient::State::refused) return true;
    // It was killed, and so has left its invitation up.
    const bool is_gone = state == LinkClient::State::gone;
    if (!is_gone && (state != LinkClient::State::calling || options.client->calling_for() < 0.5))
      return false;
    const bool is_outlived = RunSeries::has_rank_0(series.run(number + 1)) ||
                             (is_gone && invitation.host == host_name() &&
                              RunSeries::is_older_than_this_process(run, series.time_in_files()));
    return is_outlived && RunSeries::invitation_in(run);
  }

  void search() {
    refresh_folder(folder->root());
    has_worked = true;
    if (number == 0) number = series.first_open_to(options.rank);
    for (;; ++number) {
      const std::optional<Invitation> invitation = RunSeries::invitation_in(series.run(number));
      if (options.client->invitation()) return;
      // A run that has been tried may have ended since, with this rank's last Job in it.
      const bool is_new = std::exchange(checked, number) != number;
      if ((is_new || (!invitation && has_invitation)) &&
          series.is_closed_to(options.rank, number, series.time_in_files()))
        continue;
      if (invitation && should_move_on(*invitation)) continue;
      const bool has_rank_0 = RunSeries::has_rank_0(series.run(number));
      if (!has_rank_0 && RunSeries::has_rank_0(series.run(number + 1))) continue;  // it was too old
      folder->move_to(series.run(number));
      has_invitation = invitation.has_value();
      if (invitation) options.client->offer(*invitation);
      // A folder that is there before rank 0 tells it that some rank is looking for it.
      if (is_new && !has_rank_0 && options.has_counts) folder->path();
      return;
    }
  }

  void warn_if_the_run_before_is_open(const std::filesystem::path& run) const {
    const int taken = std::atoi(run.extension().native().substr(1).c_str());
    const std::optional<Invitation> before = RunSeries::invitation_in(series.run(taken - 1));
    if (!before || before->host != host_name() || !is_alive(before->pid) || !options.warn) return;
    options.warn(
        "two runs",
        "two Jobs or pipes of the same name are open at once, so the ranks may mix them up; "
        "give each its own name");
  }

  const RunSeries series;
  const Options options;
  const std::shared_ptr<RunFolder> folder;

  // Only the worker uses these.
  int number = 0;
  int checked = 0;  // the last run whose files were read, to see whether it is closed to this rank
  std::size_t bytes_read = 0;
  std::optional<Invitation> unposted = std::nullopt;

  std::atomic<int> tasks{0};                // raised by the caller, lowered by the worker
  std::atomic<bool> has_worked{false};      // by the worker, for the caller
  std::atomic<bool> has_invitation{false};  // likewise
  std::atomic<bool> was_awaited{false};     // likewise
  std::mutex mutex = {};
  std::vector<Update> collected = {};  // under the mutex
};

FolderMeeting::FolderMeeting(const RunSeries& series, const Options& options)
    : shared_(new Shared{
          series, options,
          std::make_shared<RunFolder>(series.run(0).parent_path(),
                                      [series, rank = options.rank] {
                                        return rank == 0 ? series.take_next_run()
                                                         : series.run(series.first_open_to(rank));
                                      })}),
      worker_(options.runs) {}

const std::shared_ptr<RunFolder>& FolderMeeting::folder() const { return shared_->folder; }
bool FolderMeeting::was_awaited() const { return shared_->was_awaited; }
bool FolderMeeting::is_busy() const { return shared_->tasks > 0; }
bool FolderMeeting::has_worked() const { return shared_->has_worked; }

void FolderMeeting::run_task(std::function<void(Shared&)> task) {
  ++shared_->tasks;
  const bool is_posted = worker_.post([shared = shared_, task = std::move(task)] {
    const auto warn = [&](const std::string& problem) {
      if (shared->options.warn) shared->options.warn("directory", problem + "; the job goes on");
    };
    try {
      task(*shared);
    } catch (const TransientError&) {
      // The next look tries again.
    } catch (const std::system_error& error) {
      warn(format_text(R"(cannot write in "{}": {})", shared->folder->known_path().native(),
                       error.code().message()));
    } catch (const std::exception& error) {
      warn(error.what());
    }
    --shared->tasks;
  });
  if (!is_posted) --shared_->tasks;
}

void FolderMeeting::post(const Invitation& invitation) {
  run_task([invitation](Shared& shared) {
    shared.unposted = invitation;
    shared.was_awaited = refresh_folder(shared.series.run(shared.series.first_open_to(0)));
    const std::filesystem::path run = shared.folder->path();
    RunSeries::post(run, invitation);
    shared.unposted.reset();
    shared.has_worked = true;
    shared.warn_if_the_run_before_is_open(run);
  });
}

std::vector<Update> FolderMeeting::collect(double now, double period) {
  if (period == 0 || (now >= looked_at_ + period && !is_busy())) {
    looked_at_ = now;
    // A rank 0 that publishes nothing must still show that its run is not an old one.
    const bool touches = now - touched_at_ > RunSeries::open_for / 4;
    if (touches) touched_at_ = now;
    run_task([touches](Shared& shared) {
      const std::filesystem::path run = shared.folder->path();
      if (shared.unposted) RunSeries::post(run, *shared.unposted);  // the disk was full
      shared.unposted.reset();
      shared.has_worked = true;
      if (touches) utimensat(AT_FDCWD, run.c_str(), nullptr, 0);
      refresh_folder(run);
      LastUpdates left = read_last_updates(run, shared.bytes_read);
      shared.bytes_read = left.bytes_read;
      const std::lock_guard lock(shared.mutex);
      std::ranges::move(left.of_ranks, std::back_inserter(shared.collected));
    });
  }
  const std::lock_guard lock(shared_->mutex);
  return std::exchange(shared_->collected, {});
}

void FolderMeeting::take_down(std::vector<Update> unfinished) {
  run_task([unfinished = std::move(unfinished)](Shared& shared) {
    const std::filesystem::path run = shared.folder->path();
    if (!unfinished.empty()) add_last_updates(run, shared.options.ranks, unfinished);
    RunSeries::take_down(run);
    if (unfinished.empty()) unlink((run / last_updates_name).c_str());
  });
}

bool FolderMeeting::search(double now, bool is_urgent) {
  // All ranks of a large job together look no more than about 5,000 times a second.
  const double usual =
      std::max(std::clamp(now / 4, 0.02, longest_search_period), shared_->options.ranks / 5000.0);
  const bool is_first_urgent = is_urgent && !has_looked_urgently_;
  const bool is_due = is_first_urgent || ((!is_urgent || shared_->has_invitation) &&
                                          now >= looked_at_ + (is_urgent ? 0.005 : usual));
  if (is_due && !is_busy()) {
    looked_at_ = now;
    has_looked_urgently_ = is_urgent;
    run_task([](Shared& shared) { shared.search(); });
  }
  return is_busy() || shared_->has_invitation || (is_urgent && !has_looked_urgently_);
}

void FolderMeeting::leave(Update last) {
  run_task([last = std::move(last)](Shared& shared) {
    add_last_updates(shared.folder->path(), shared.options.ranks, {last});
  });
}

}  // namespace rankbar::detail
