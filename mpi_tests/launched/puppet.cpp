// An MPI application that does what a script says, so that tests can stage whole jobs.
//
// The script is JSON: {"level": 0 to 3, null for plain MPI_Init or "no MPI", "ranks": [steps,
// ...]}, and a step is a list that starts with the name of one of the actions below.

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <rankbar/mpi.hpp>
#include <thread>

namespace {

using Step = const nlohmann::json&;

struct Return {
  int code;
};

std::atomic<int> rounds_until_fault{-1};
std::atomic<int> seconds_after_dup{0};
std::atomic<int> rounds{0};
std::atomic<int> probes{0};
std::atomic<pid_t> signalled_thread{0};

void say(const std::string& text) { std::ignore = write(STDOUT_FILENO, text.data(), text.size()); }

/// Lets a test read the file at any moment.
void publish(const std::string& path, const std::string& text) {
  std::ofstream(path + ".part") << text;
  std::filesystem::rename(path + ".part", path);
}

bool anywhere(bool here) {
  int any = here ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  return any != 0;
}

rankbar::BarOptions options_of(Step given) {
  const std::map<std::string, rankbar::Work> kinds{{"shard", rankbar::Work::shard},
                                                   {"queue", rankbar::Work::queue},
                                                   {"lockstep", rankbar::Work::lockstep}};
  rankbar::BarOptions options{.work = kinds.at(given.value("work", "shard")),
                              .unit = given.value("unit", "it")};
  if (given.contains("total")) options.total = given["total"].get<std::int64_t>();
  if (given.contains("source")) options.source = given["source"].get<double>();
  if (given.contains("initial")) options.initial = given["initial"].get<std::int64_t>();
  return options;
}

class Puppet {
 public:
  explicit Puppet(int rank) : rank_(rank) {}

  void run(Step steps) {  // NOLINT(misc-no-recursion): steps hold steps
    for (Step step : steps) actions_.at(step[0])(step);
  }

 private:
  /// A range whose fetching is scripted.
  struct Loader {
    Puppet& puppet;
    Step fetch;
    int left;
    Loader begin() const { return *this; }
    int end() const { return 0; }
    bool operator!=(int end) const { return left != end; }
    void operator++() { --left; }
    int operator*() const {
      puppet.run(fetch);
      return left;
    }
  };

  void join(Step step) {
    MPI_Comm comm = MPI_COMM_WORLD;
    if (step.size() > 2) MPI_Comm_split(MPI_COMM_WORLD, step[2], rank_, &comm);
    job_ = rankbar::mpi::join(comm, {.name = step.size() > 1 ? step[1] : ""});
    if (step.size() > 2) MPI_Comm_free(&comm);
  }

  /// A name may be given as a list of bytes, since JSON cannot hold those that are not UTF-8.
  void open(Step step) {
    std::string name = step[1];
    if (step[2].contains("bytes")) {
      const auto bytes = step[2]["bytes"].get<std::vector<unsigned char>>();
      name.assign(bytes.begin(), bytes.end());
    }
    bars_[step[1]] = job_.bar(name, options_of(step[2]));
  }

  void fork_and_wait(Step steps) {
    const pid_t child = fork();
    if (child == 0) {
      run(steps);
      throw Return{0};
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) throw Return{70};
  }

  /// The handler may only run on this thread, which has the signal blocked until it has been sent.
  static void take_signal(int number) {
    signalled_thread = 0;
    std::signal(number, [](int /*number*/) { signalled_thread = gettid(); });
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    kill(getpid(), number);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    while (signalled_thread == 0) std::this_thread::yield();
    std::string name;
    std::ifstream("/proc/self/task/" + std::to_string(signalled_thread) + "/comm") >> name;
    say("handled on " + name + "\n");
  }

  int rank_;
  std::map<std::string, rankbar::Bar> bars_;  // outlive the Job
  std::map<std::string, std::int64_t> added_;
  rankbar::Job job_;

  const std::map<std::string, std::function<void(Step)>> actions_{
      {"join", [this](Step step) { join(step); }},
      {"from_environment",
       [this](Step step) {
         job_ = rankbar::Job::from_environment({.name = step.size() > 1 ? step[1] : ""});
       }},
      {"close", [this](Step) { job_.close(); }},
      {"drop_job", [this](Step) { job_ = {}; }},
      {"poll", [this](Step) { job_.poll(); }},
      {"bar", [this](Step step) { open(step); }},
      {"add",
       [this](Step step) {
         bars_.at(step[1]).add(step[2].get<std::int64_t>());
         added_[step[1]] += step[2].get<std::int64_t>();
       }},
      {"cover", [this](Step step) { bars_.at(step[1]).cover(step[2].get<double>()); }},
      {"cover_to", [this](Step step) { bars_.at(step[1]).cover_to(step[2].get<double>()); }},
      {"counter",
       [this](Step step) {
         bars_.at(step[1]).counter(step[2].get<std::string>()).add(step[3].get<std::int64_t>());
       }},
      {"gauge",
       [this](Step step) { bars_.at(step[1]).gauge(step[2].get<std::string>()).set(step[3]); }},
      {"finish", [this](Step step) { bars_.at(step[1]).finish(); }},
      {"phase",
       [this](Step step) {
         const rankbar::Phase phase = job_.phase(step[1].get<std::string>());
         run(step[2]);
       }},
      {"track",
       [this](Step step) {
         for ([[maybe_unused]] const int left :
              bars_.at(step[1]).track(Loader{*this, step[3], step[2]}))
           run(step[4]);
       }},
      {"repeat",
       [this](Step step) {
         for (int left = step[1]; left > 0; --left) run(step[2]);
       }},
      {"until",
       [this](Step step) {
         while (!std::filesystem::exists(step[1].get<std::string>())) run(step[2]);
       }},
      {"together_until",
       [this](Step step) {
         while (!anywhere(std::filesystem::exists(step[1].get<std::string>()))) run(step[2]);
       }},
      {"sleep",
       [](Step step) {
         std::this_thread::sleep_for(std::chrono::duration<double>(step[1].get<double>()));
       }},
      {"allreduce", [](Step) { anywhere(false); }},
      {"barrier", [](Step) { MPI_Barrier(MPI_COMM_WORLD); }},
      {"deadlock",
       [](Step) {
         MPI_Recv(nullptr, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
       }},
      {"finalize", [](Step) { MPI_Finalize(); }},
      {"finalize_at_exit", [](Step) { std::atexit([] { MPI_Finalize(); }); }},
      {"print", [](Step step) { say(step[1]); }},
      {"write_pid", [](Step step) { publish(step[1], std::to_string(getpid())); }},
      {"write_added", [this](Step step) { publish(step[1], nlohmann::json(added_).dump()); }},
      {"write_status", [this](Step step) { publish(step[1], rankbar::to_json(job_.status())); }},
      {"throw", [](Step) { throw std::runtime_error("the application failed"); }},
      {"return", [](Step step) { throw Return{step[1]}; }},
      {"exit", [](Step step) { std::exit(step[1]); }},  // NOLINT(concurrency-mt-unsafe): under test
      {"abort", [](Step step) { MPI_Abort(MPI_COMM_WORLD, step[1]); }},
      {"raise", [](Step step) { std::raise(step[1]); }},
      {"fork", [this](Step step) { fork_and_wait(step[1]); }},
      {"take_signal", [](Step step) { take_signal(step[1]); }},
      {"write_rounds", [](Step step) { publish(step[1], std::to_string(rounds)); }},
      {"write_probes", [](Step step) { publish(step[1], std::to_string(probes)); }},
      {"slow_dup", [](Step step) { seconds_after_dup = step[1]; }},
      {"fail_round", [](Step step) { rounds_until_fault = step[1]; }},
  };
};

/// Returns the rank.
int start(Step level, int& argc, char**& argv) {
  if (level == "no MPI") {
    for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"}) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread yet
      if (const char* rank = std::getenv(name)) return std::atoi(rank);
    }
    return 0;
  }
  int provided = 0;
  if (level.is_null()) {
    MPI_Init(&argc, &argv);
  } else {
    constexpr std::array levels{MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                                MPI_THREAD_MULTIPLE};
    MPI_Init_thread(&argc, &argv, levels.at(level), &provided);
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

}  // namespace

/// Counts rankbar's rounds and injects a fault, through MPI's profiling interface.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): they differ between MPIs
extern "C" RANKBAR_API int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type,
                                          MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  ++rounds;
  if (rounds_until_fault-- == 0) return MPI_ERR_INTERN;
  return PMPI_Iallreduce(in, out, count, type, op, comm, request);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as above
extern "C" RANKBAR_API int MPI_Improbe(int source, int tag, MPI_Comm comm, int* found,
                                       MPI_Message* message, MPI_Status* status) {
  ++probes;
  return PMPI_Improbe(source, tag, comm, found, message, status);
}

/// Draws out a join after its first call.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): as above
extern "C" RANKBAR_API int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* copy) {
  const int code = PMPI_Comm_dup(comm, copy);
  std::this_thread::sleep_for(std::chrono::seconds(seconds_after_dup));
  return code;
}

int main(int argc, char** argv) try {
  const nlohmann::json script = nlohmann::json::parse(std::ifstream(argv[argc - 1]));
  const int rank = start(script["level"], argc, argv);
  Puppet puppet(rank);
  try {
    puppet.run(script["ranks"][static_cast<std::size_t>(rank)]);
  } catch (const Return& early) {
    return early.code;  // with no exception in flight when the Job goes
  }
  return 0;
} catch (const std::exception& error) {
  say(std::string(error.what()) + "\n");
  return 9;
}
