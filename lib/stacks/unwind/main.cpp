// rankbar-unwind: reads a ThreadCopy on standard input, and prints its NativeStack.
//
// All ranks of a host may start one at once, in the job's own cgroup, and debug information can
// take gigabytes. So each only passes its input on. The first also starts the host's one reader,
// which serves them in turn with limited memory, and ends when no more come.

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "os/format.hpp"
#include "os/local_socket.hpp"
#include "os/process_stat.hpp"
#include "stacks/unwind/unwinder.hpp"

namespace rankbar::detail {
namespace {

constexpr unsigned longest_request = 20;  // in seconds
constexpr std::size_t most_input_bytes = 16 << 20;
constexpr rlim_t most_reader_bytes = rlim_t{512} << 20;

/// A reader can serve only processes that see the same files and process ids.
std::string name_of_reader() {
  std::string seen(unwind_magic);
  std::error_code ignored;
  for (const char* link : {"/proc/self/ns/mnt", "/proc/self/ns/pid", "/proc/self/exe"})
    seen += std::filesystem::read_symlink(link, ignored);
  return format_text("rankbar-unwind-{:x}", std::hash<std::string>()(seen));
}

/// Each caller sends its whole input, and gets no answer if its stack cannot be read.
void serve(const File& listener, bool with_lines) {
  constexpr int idle_milliseconds = 500;
  KnownFrames known;
  for (pollfd called{listener.descriptor(), POLLIN, 0}; poll(&called, 1, idle_milliseconds) > 0;) {
    try {
      const File caller = accept_locally(listener);
      const timeval longest_wait{1, 0};  // the caller may be stopped
      setsockopt(caller.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &longest_wait, sizeof longest_wait);
      const std::string input = caller.read(most_input_bytes);
      ByteReader in = after_unwind_magic(input);
      ThreadCopy copy{in.take<ThreadCopy::State>(), std::string(in.rest)};
      copy.state.wants_lines = copy.state.wants_lines && with_lines;
      alarm(longest_request / 2);
      caller.write(encode(stack_of(copy, known)));
    } catch (const std::runtime_error&) {
      continue;
    }
    alarm(0);
  }
}

/// A reader that runs out of memory or time is followed by one that leaves out files and lines.
void start_reader(const File& listener) {
  if (fork() != 0) return;
  const File nothing = File::open("/dev/null", O_RDWR);
  dup2(nothing.descriptor(), STDOUT_FILENO);  // the rank waits for its end
  // A sanitizer has already mapped terabytes that it does not use.
  const rlim_t bytes = most_reader_bytes + 1024 * std::stoull(status_field("/proc/self", "VmData"));
  const rlimit memory{bytes, bytes};
  const rlimit no_core_file{};
  setrlimit(RLIMIT_DATA, &memory);
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::signal(SIGCHLD, SIG_DFL);
  for (const bool with_lines : {true, false}) {
    const pid_t reader = fork();
    if (reader == 0) serve(listener, with_lines);
    if (int status = 0; reader <= 0 || waitpid(reader, &status, 0) < 0 || status == 0) break;
  }
  _exit(0);
}

/// Empty if the reader has ended meanwhile.
std::string ask_reader(const std::string& input) try {
  const std::string name = name_of_reader();
  if (const File listener = listen_locally(name)) start_reader(listener);
  const File reader = connect_locally(name);
  reader.write(input);
  shutdown(reader.descriptor(), SHUT_WR);
  return reader.read(most_input_bytes);
} catch (const std::system_error&) {
  return "";
}

}  // namespace
}  // namespace rankbar::detail

int main() try {
  using namespace rankbar::detail;
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // before any process of the job
  std::signal(SIGPIPE, SIG_IGN);
  alarm(longest_request);
  const std::string input = File(dup(STDIN_FILENO)).read(most_input_bytes);
  for (int attempt = 0; attempt < 4; ++attempt) {
    const std::string output = ask_reader(input);
    write_all(STDOUT_FILENO, output);
    if (!output.empty()) return 0;
    usleep(10'000);  // another may have taken the name, and not listen yet
  }
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "rankbar-unwind: %s\n", error.what());
  return 1;
}
