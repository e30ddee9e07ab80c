// Programs that do what the puppet's scripts cannot express, one function each:
//
//     scenarios SCENARIO LEVEL [VARIANT]
//
// LEVEL is "no_mpi", "plain" or "multiple". A scenario prints what it finds wrong and exits with 1.
// Those that run until they are told to end wait for the file "go".

#include <fcntl.h>
#include <pthread.h>
#include <rankbar/mpi.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <barrier>
#include <cerrno>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <fstream>
#include <functional>
#include <limits>
#include <map>
#include <rankbar/mpi.hpp>
#include <set>
#include <thread>

namespace {

using std::to_string;

std::atomic<int> allreduces{0};
std::atomic<bool> found_fault{false};

void say(const std::string& line) {
  std::ignore = write(STDOUT_FILENO, (line + "\n").c_str(), line.size() + 1);
}

void expect(bool holds, const std::string& otherwise) {
  if (holds) return;
  found_fault = true;
  say(otherwise);
}

bool exists(const char* path) { return access(path, F_OK) == 0; }
void do_one_item() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

/// Returns the number of items, which is at least `least`.
int count_until(const char* path, const rankbar::Bar& bar, int least = 0) {
  int items = 0;
  for (; items < least || !exists(path); ++items) {
    do_one_item();
    bar.add();
  }
  return items;
}

/// This process's part in the test.
struct Rank {
  bool has_mpi = false;
  int number = 0;
  std::string variant;

  rankbar::Job join() const {
    return has_mpi ? rankbar::mpi::join(MPI_COMM_WORLD) : rankbar::Job::from_environment();
  }

  rankbar_job* join_in_c() const {
    rankbar_job* job = nullptr;
    if (has_mpi) {
      rankbar_mpi_join(MPI_COMM_WORLD, nullptr, &job);
    } else {
      rankbar_job_from_environment(nullptr, &job);
    }
    return job;
  }

  /// Collective, so that this thread is nearly always inside MPI when a round is merged.
  bool told_to_end() const {
    int told = exists("go") ? 1 : 0;
    if (has_mpi) {
      MPI_Allreduce(MPI_IN_PLACE, &told, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    } else {
      do_one_item();
    }
    return told != 0;
  }

  /// For variants that are the digits of some ranks.
  bool is_in_variant() const { return variant.find(to_string(number)) != std::string::npos; }

  void save(const std::string& name, const std::string& text) const {
    std::ofstream(name + "." + to_string(number)) << text;
  }
};

// Floating-point traps, and the rest of a thread's state

constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;

/// Numbers that trap when they are compared, divided, or added to themselves or another rank's.
std::map<std::string, double> extreme_numbers(const Rank& rank) {
  using Limits = std::numeric_limits<double>;
  return {{"largest", Limits::max()},
          {"lowest", Limits::lowest()},
          {"infinity", Limits::infinity()},
          {"both infinities", rank.number % 2 == 0 ? -Limits::infinity() : Limits::infinity()},
          {"signalling nan", Limits::signaling_NaN()},
          {"quiet nan", Limits::quiet_NaN()},
          {"denormal", Limits::denorm_min()}};
}

/// The variant says what the numbers are given to: "gauge", "cover", "cover_to" or "source".
void extremes(const Rank& rank) {
  const auto numbers = extreme_numbers(rank);
  feenableexcept(traps);
  rankbar::Job job = rank.join();
  std::map<std::string, rankbar::Bar> bars;
  for (const auto& [name, number] : numbers) {
    bars[name] = job.bar(name, {.source = rank.variant == "source" ? number : 1e9});
    if (rank.variant == "gauge") bars[name].gauge("value").set(number);
  }
  int items = 0;
  for (; !rank.told_to_end(); ++items) {
    for (const auto& [name, number] : numbers) {
      const rankbar::Bar& bar = bars[name];
      bar.add();
      if (rank.variant == "cover_to") {
        bar.cover_to(number);
      } else {
        bar.cover(rank.variant == "cover" ? number : 1.0);
      }
    }
    if (!rank.has_mpi || items % 1000 == 0) std::ignore = rankbar::to_json(job.status());
  }
  job.close();
  std::ignore = rankbar::to_json(job.status());
  rank.save("items", to_string(items));
}

void read_in_c(const rankbar_job* job, const char* bar) {
  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  rankbar_job_progress(job, bar, &progress);
  char* json = nullptr;
  rankbar_job_status_json(job, &json);
  std::free(json);
}

void extremes_in_c(const Rank& rank) {
  const auto numbers = extreme_numbers(rank);
  feenableexcept(traps);
  rankbar_job* job = rank.join_in_c();
  std::map<std::string, rankbar_bar*> bars;
  for (const auto& [name, number] : numbers) {
    rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
    options.source = number;
    if (rankbar_bar_open(job, name.c_str(), &options, &bars[name]) != RANKBAR_OK)
      rankbar_bar_open(job, name.c_str(), nullptr, &bars[name]);
    rankbar_gauge_set(rankbar_bar_gauge(bars[name], "value"), number);
  }
  int items = 0;
  for (; !rank.told_to_end(); ++items) {
    for (const auto& [name, number] : numbers) {
      rankbar_bar_add(bars[name], 1);
      rankbar_bar_cover(bars[name], number);
      rankbar_bar_cover_to(bars[name], number);
      if (items % 1000 == 0) read_in_c(job, name.c_str());
    }
  }
  rankbar_job_close(job);
  for (const auto& [name, bar] : bars) {
    read_in_c(job, name.c_str());
    rankbar_bar_free(bar);
  }
  rankbar_job_free(job);
  rank.save("items", to_string(items));
}

/// Makes a call with errno, the rounding mode and the traps all unusual, and compares them after.
void check_thread_state(const std::string& name, const std::function<void()>& call) {
  std::feclearexcept(FE_ALL_EXCEPT);
  std::fesetround(FE_UPWARD);
  feenableexcept(traps);
  errno = EXDEV;
  call();
  const int error = errno;
  const int trapped = fedisableexcept(FE_ALL_EXCEPT);
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);

  static std::set<std::string> failed;
  if (error == EXDEV && trapped == traps && rounding == FE_UPWARD) return;
  if (!failed.insert(name).second) return;
  expect(error == EXDEV, name + " set errno to " + to_string(error));
  expect(trapped == traps, name + " changed the traps");
  expect(rounding == FE_UPWARD, name + " changed the rounding mode");
}

void thread_state(const Rank& rank) {
  rankbar::Job job;
  rankbar::Bar bar;
  check_thread_state("join", [&] { job = rank.join(); });
  check_thread_state("bar", [&] { bar = job.bar("work", {.source = 1e12}); });
  while (!rank.told_to_end()) {
    check_thread_state("add", [&] { bar.add(); });
    check_thread_state("cover", [&] { bar.cover(0.1); });
    check_thread_state("cover_to", [&] { bar.cover_to(3); });
    check_thread_state("counter", [&] { bar.counter("tokens").add(); });
    check_thread_state("gauge", [&] { bar.gauge("loss").set(0.1); });
    check_thread_state("set_label", [&] { bar.set_label("label"); });
    check_thread_state("phase", [&] { const rankbar::Phase phase = job.phase("step"); });
    check_thread_state("poll", [&] { job.poll(); });
    check_thread_state("status", [&] { std::ignore = rankbar::to_json(job.status()); });
  }
  check_thread_state("finish", [&] { bar.finish(); });
  check_thread_state("close", [&] { job.close(); });
  check_thread_state("~Bar", [&] { bar = {}; });
  check_thread_state("~Job", [&] { job = {}; });
}

void thread_state_in_c(const Rank& rank) {
  rankbar_job* job = nullptr;
  rankbar_bar* bar = nullptr;
  check_thread_state("join", [&] { job = rank.join_in_c(); });
  check_thread_state("open", [&] { rankbar_bar_open(job, "work", nullptr, &bar); });
  while (!rank.told_to_end()) {
    check_thread_state("add", [&] { rankbar_bar_add(bar, 1); });
    check_thread_state("poll", [&] { rankbar_job_poll(job); });
    check_thread_state("progress", [&] { read_in_c(job, "work"); });
    check_thread_state("progress of no bar", [&] { read_in_c(job, "other"); });
  }
  check_thread_state("free bar", [&] { rankbar_bar_free(bar); });
  check_thread_state("close", [&] { rankbar_job_close(job); });
  check_thread_state("free job", [&] { rankbar_job_free(job); });
}

/// A thread that has been cancelled does all the counting before it reaches a cancellation point.
void cancelled_thread(const Rank& rank) {
  static bool returned = false;
  static rankbar::Job job = rank.join();
  const auto body = [](void* /*unused*/) -> void* {
    pthread_cancel(pthread_self());
    job.bar("work", {.total = 30}).add(30);
    std::ignore = rankbar::to_json(job.status());
    job.close();
    returned = true;
    pthread_testcancel();
    return nullptr;
  };
  pthread_t thread{};
  pthread_create(&thread, nullptr, body, nullptr);
  void* result = nullptr;
  pthread_join(thread, &result);
  expect(returned, "the thread was cancelled inside rankbar");
  expect(result == PTHREAD_CANCELED, "the cancellation was lost");
}

// Children and descriptors

/// Waits for one child of its own, which exits with 7. The variant may be "subreaper".
void own_child(const Rank& rank) {
  if (rank.variant == "subreaper") prctl(PR_SET_CHILD_SUBREAPER, 1);
  static std::atomic<pid_t> child{0};
  static std::atomic<int> other_signals{0};
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  action.sa_sigaction = [](int /*number*/, siginfo_t* info, void* /*context*/) {
    if (info->si_pid != child) ++other_signals;
  };
  sigaction(SIGCHLD, &action, nullptr);
  child = fork();
  if (child == 0) {
    while (!exists("go")) do_one_item();
    _exit(7);
  }

  rankbar::Job job = rank.join();
  const rankbar::Bar bar = job.bar("work", {.total = 100000});
  bar.add(5);
  int status = 0;
  while (wait(&status) != child) expect(false, "wait() returned another child");
  expect(WEXITSTATUS(status) == 7, "the child's exit code was lost");
  expect(waitpid(-1, nullptr, WNOHANG) == -1, "another child is there before close()");
  job.close();
  expect(waitpid(-1, nullptr, WNOHANG) == -1, "another child is there after close()");
  expect(other_signals == 0, "SIGCHLD came from another child");
}

/// As a daemon does, once the file "close" exists. Its own files then take the same numbers.
void close_descriptors(const Rank& rank) {
  constexpr int first = STDERR_FILENO + 1;
  constexpr int files = 32;
  std::map<int, ino_t> own;
  const auto inode_of = [](int descriptor) {
    struct stat info {};
    return fstat(descriptor, &info) == 0 ? info.st_ino : 0;
  };
  {
    rankbar::Job job = rank.join();
    const rankbar::Bar bar = job.bar("work", {.total = 100000});
    int items = count_until("close", bar);
    closefrom(first);
    for (int file = 0; file < files; ++file) {
      const int descriptor = open(("own." + to_string(file)).c_str(), O_RDWR | O_CREAT, 0600);
      own[descriptor] = inode_of(descriptor);
    }
    items += count_until("go", bar);
    job.close();
    rank.save("items", to_string(items));
  }
  expect(own.size() == files, "a descriptor was closed while the files were being opened");
  for (const auto& [descriptor, inode] : own)
    expect(inode_of(descriptor) == inode, "descriptor " + to_string(descriptor) + " was closed");
}

// Threads

/// The variant says how the Job is left, or what goes on after the main thread.
void exit_main_thread(const Rank& rank) {
  static const bool slow_hook = rank.variant == "slow_hook";
  std::atexit([] {
    say("exit hook");
    while (slow_hook && !exists("go")) do_one_item();
  });
  static rankbar::Job job = rank.join();
  static const rankbar::Bar bar = job.bar("work");
  bar.add(30);
  if (rank.variant == "closed") job.close();
  if (rank.variant == "destroyed") job = {};
  if (rank.variant == "other_thread") {
    std::thread([rank, main_thread = pthread_self()] {
      pthread_join(main_thread, nullptr);
      rank.save("items", to_string(30 + count_until("go", bar)));
      say("thread ended");
    }).detach();
  }
  if (rank.has_mpi) MPI_Finalize();  // MPI's own threads would keep the process alive
  pthread_exit(nullptr);
}

/// RLIMIT_NPROC does not apply to root. The saved user id stays root, so it can be restored.
void leave_root(const Rank& rank) {
  constexpr uid_t nobody = 65534;
  if (getuid() != 0) return;
  // MPI opens its shared memory at the first message, and the files are root's.
  if (rank.has_mpi) MPI_Barrier(MPI_COMM_WORLD);
  expect(setresuid(nobody, nobody, 0) == 0, "cannot change the user");
  prctl(PR_SET_DUMPABLE, 1);  // or the ranks could not read each other's memory
}

/// The variant holds the digits of the ranks that can start no thread.
void no_threads(const Rank& rank) {
  leave_root(rank);
  if (rank.is_in_variant()) {
    const rlimit one{1, 1};
    setrlimit(RLIMIT_NPROC, &one);
    pthread_t thread{};
    const auto nothing = [](void* /*unused*/) -> void* { return nullptr; };
    expect(pthread_create(&thread, nullptr, nothing, nullptr) == EAGAIN, "the limit does not bind");
  }
  rankbar::Job job = rank.join();
  rank.save("items", to_string(count_until("go", job.bar("work"), 400)));
  job.close();
  std::ignore = seteuid(0);  // MPI_Finalize removes the files that MPI_Init made
}

// Many names

/// Saves how many allreduces `close` started, and the Status after it.
void close_and_measure(const Rank& rank, rankbar::Job& job) {
  MPI_Barrier(MPI_COMM_WORLD);
  const int before = allreduces;
  job.close();
  expect(allreduces > 0, "no allreduce was seen");
  rank.save("allreduces", to_string(allreduces - before));
  rank.save("status", rankbar::to_json(job.status()));
}

/// In these two the variant holds the digits of the ranks that open the bars.
void many_counters(const Rank& rank) {
  rankbar::Job job = rank.join();
  std::vector<rankbar::Bar> bars;
  for (int number = 0; rank.is_in_variant() && number < 250; ++number) {
    const rankbar::Bar& bar = bars.emplace_back(job.bar("bar " + to_string(number)));
    bar.add(number + 1);
    for (int counter = 0; counter < 64; ++counter)
      bar.counter("counter " + to_string(counter)).add(64 * number + counter + 1);
  }
  close_and_measure(rank, job);
}

void many_bars(const Rank& rank) {
  rankbar::Job job = rank.join();
  for (int number = 0; rank.is_in_variant() && number < 2000; ++number)
    job.bar("bar " + to_string(number)).add(number + 1);
  close_and_measure(rank, job);
}

/// No two ranks have a name in common. The variant is the number of names on each.
void many_own_bars(const Rank& rank) {
  rankbar::Job job = rank.join();
  for (int number = 0; number < std::stoi(rank.variant); ++number)
    job.bar("rank " + to_string(rank.number) + " bar " + to_string(number)).add(number + 1);
  close_and_measure(rank, job);
}

// Loops

/// Leaves a loop over 30 items in the body of the last, by "break", "return" or "throw".
void leave_last_item(const Rank& rank) {
  rankbar::Job job = rank.join();
  const rankbar::Bar bar = job.bar("work");
  const auto loop = [&] {
    int left = 30;
    for ([[maybe_unused]] const int item : bar.track(std::array<int, 30>{})) {
      if (--left > 0) continue;
      if (rank.variant == "break") break;
      if (rank.variant == "return") return;
      throw std::range_error("the item failed");
    }
  };
  try {
    loop();
  } catch (const std::range_error&) {
    bar.fail();
  }
  job.close();
}

/// Three threads have a bar of one name open at once. They count by "track" or by "add".
void threads_share_a_name(const Rank& rank) {
  rankbar::Job job = rank.join();
  std::barrier all_in_step(3);
  const auto by_track = [&] {
    for ([[maybe_unused]] const int item : job.bar("work").track(std::array<int, 30>{}))
      all_in_step.arrive_and_wait();
  };
  const auto by_add = [&] {
    const rankbar::Bar bar = job.bar("work", {.total = 30});
    all_in_step.arrive_and_wait();
    for (int item = 0; item < 30; ++item) bar.add();
  };
  std::array<std::thread, 3> threads;
  for (std::thread& thread : threads)
    thread = rank.variant == "track" ? std::thread(by_track) : std::thread(by_add);
  for (std::thread& thread : threads) thread.join();
  job.close();
}

Rank start(const std::string& level, const std::string& variant) {
  Rank rank{.has_mpi = level != "no_mpi", .variant = variant};
  int provided = 0;
  if (level == "plain") MPI_Init(nullptr, nullptr);
  if (level == "multiple") MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  if (rank.has_mpi) MPI_Comm_rank(MPI_COMM_WORLD, &rank.number);
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
    if (const char* number = std::getenv(name)) rank.number = std::atoi(number);
  }
  return rank;
}

}  // namespace

/// Counts through MPI's profiling interface.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): they differ between MPIs
extern "C" RANKBAR_API int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type,
                                          MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  ++allreduces;
  return PMPI_Iallreduce(in, out, count, type, op, comm, request);
}

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)(const Rank&)> scenarios{
      {"extremes", extremes},
      {"extremes_in_c", extremes_in_c},
      {"thread_state", thread_state},
      {"thread_state_in_c", thread_state_in_c},
      {"cancelled_thread", cancelled_thread},
      {"own_child", own_child},
      {"close_descriptors", close_descriptors},
      {"exit_main_thread", exit_main_thread},
      {"no_threads", no_threads},
      {"many_counters", many_counters},
      {"many_bars", many_bars},
      {"many_own_bars", many_own_bars},
      {"leave_last_item", leave_last_item},
      {"threads_share_a_name", threads_share_a_name},
  };
  if (argc < 3) throw std::invalid_argument("usage: scenarios SCENARIO LEVEL [VARIANT]");
  const Rank rank = start(argv[2], argc > 3 ? argv[3] : "");
  scenarios.at(argv[1])(rank);
  fedisableexcept(FE_ALL_EXCEPT);
  if (rank.has_mpi) MPI_Finalize();
  return found_fault ? 1 : 0;
} catch (const std::exception& error) {
  say(error.what());
  return 2;
}
