// A thread is stopped with ptrace again and again while it is in system calls, and must not notice.

#ifdef __x86_64__

#include <fcntl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <pty.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <thread>

#include "inspect/running_thread.hpp"
#include "inspect/traced_thread.hpp"
#include "system/child.hpp"

namespace rankbar::detail {
namespace {

constexpr long message_bytes = 251L * 4096;

/// Returns 0, or the errno that says why the thread could not be stopped.
int stop_and_release(pid_t thread) {
  struct Tracing {
    TracedThread thread;
    int error = 0;
  } tracing{TracedThread(thread)};
  const auto trace = [](void* argument) {
    auto& [traced, error] = *static_cast<Tracing*>(argument);
    error = traced.stop();
    if (error == 0) traced.release();
    return 0;
  };
  run_in_hidden_process(trace, &tracing, CLONE_FILES);
  return tracing.error;
}

/// Runs `body` on a thread whose id is known.
struct KnownThread {
  explicit KnownThread(const std::function<void(const std::stop_token&)>& body)
      : thread([this, body](const std::stop_token& stop) {
          id = gettid();
          body(stop);
        }) {
    while (id == 0) usleep(100);
  }

  std::atomic<pid_t> id{0};
  std::jthread thread;
};

class TracedThreadTest : public testing::Test {
 protected:
  void SetUp() override {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // as MPI does
    const KnownThread sleeping([](const std::stop_token& stop) {
      while (!stop.stop_requested()) usleep(1000);
    });
    if (stop_and_release(sleeping.id) == EPERM) GTEST_SKIP() << "this system forbids ptrace";
  }
};

TEST_F(TracedThreadTest, AThreadThatCallsExecIsReleased) {
  const Pipe started;
  // Copying so many arguments keeps the thread in exec for a while.
  std::vector<char*> arguments(100'000, const_cast<char*>("true"));
  arguments.push_back(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::thread([&] {
      started.in.write(std::to_string(gettid()));
      execv("/bin/true", arguments.data());
    }).join();
    _exit(1);
  }
  try {
    const pid_t thread = std::stoi(started.out.read_some(20));
    usleep(1000);
    stop_and_release(thread);
  } catch (const std::system_error& error) {
    std::printf("The thread had already called exec: %s\n", error.what());
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

/// Repeats `call` on a thread while that is stopped 200 times, and counts its false results.
int failures_of(const std::function<bool()>& call) {
  int failures = 0;
  KnownThread calling([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) failures += call() ? 0 : 1;
  });
  for (int i = 0; i < 200; ++i) {
    usleep(300);
    EXPECT_EQ(stop_and_release(calling.id), 0);
  }
  calling.thread = {};
  return failures;
}

struct Ends {
  File writing;
  File reading;
};

Ends a_pipe() {
  Pipe pipe;
  return {std::move(pipe.in), std::move(pipe.out)};
}

Ends a_terminal() {
  termios raw{};
  cfmakeraw(&raw);
  int reading = -1;
  int writing = -1;
  EXPECT_EQ(openpty(&reading, &writing, nullptr, &raw, nullptr), 0);
  return {File(writing), File(reading)};
}

Ends unix_sockets(int type) {
  std::array<int, 2> ends{};
  EXPECT_EQ(socketpair(AF_UNIX, type, 0, ends.data()), 0);
  return {File(ends[0]), File(ends[1])};
}

Ends a_tcp_connection() {
  const File listening(socket(AF_INET, SOCK_STREAM, 0));
  File writing(socket(AF_INET, SOCK_STREAM, 0));
  const int buffer_bytes = 65536;  // so that a message does not fit
  setsockopt(writing.descriptor(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
  sockaddr_in loopback{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* address = reinterpret_cast<sockaddr*>(&loopback);
  socklen_t size = sizeof loopback;
  EXPECT_TRUE(bind(listening.descriptor(), address, size) == 0 &&
              listen(listening.descriptor(), 1) == 0 &&
              getsockname(listening.descriptor(), address, &size) == 0 &&
              connect(writing.descriptor(), address, size) == 0);
  return {std::move(writing), File(accept(listening.descriptor(), nullptr, nullptr))};
}

/// Bytes that count up to 250 and start again, so that a lost or repeated part shows.
std::string counting_message() {
  std::string message(message_bytes, '\0');
  for (std::size_t i = 0; i < message.size(); ++i) message[i] = static_cast<char>(i % 251);
  return message;
}

using Send = std::function<long(int descriptor, char* bytes, std::size_t size)>;

/// Returns how many calls of `send` were short. What arrives must be what they say they have sent.
int short_sends(Ends ends, const Send& send) {
  std::string message = counting_message();
  std::size_t sent = 0;
  std::size_t received = 0;
  int wrong_reads = 0;
  std::thread reader([&] {
    std::array<char, 16384> bytes{};
    for (long got = 0; (got = read(ends.reading.descriptor(), bytes.data(), bytes.size())) > 0;) {
      const std::string_view part(bytes.data(), static_cast<std::size_t>(got));
      wrong_reads += message.compare(received % 251, part.size(), part) != 0 ? 1 : 0;
      received += part.size();
    }
  });
  const auto send_once = [&] {
    const std::size_t size = message.size() - sent % 251;
    const long result = send(ends.writing.descriptor(), &message[sent % 251], size);
    sent += static_cast<std::size_t>(std::max(0L, result));
    return std::cmp_equal(result, size);
  };
  const int failures = failures_of(send_once);
  ends.writing = {};
  reader.join();
  EXPECT_EQ(received, sent);
  EXPECT_EQ(wrong_reads, 0);
  return failures;
}

std::array<iovec, 4> pieces_of(char* bytes, std::size_t size) {
  return {{{bytes, 100}, {nullptr, 0}, {bytes + 100, 500'000}, {bytes + 500'100, size - 500'100}}};
}

long with_writev(int descriptor, char* bytes, std::size_t size) {
  return writev(descriptor, pieces_of(bytes, size).data(), 4);
}

long with_send(int descriptor, char* bytes, std::size_t size) {
  return send(descriptor, bytes, size, MSG_NOSIGNAL);
}

long with_sendmsg(int descriptor, char* bytes, std::size_t size) {
  auto pieces = pieces_of(bytes, size);
  const msghdr header{nullptr, 0, pieces.data(), pieces.size(), nullptr, 0, 0};
  return sendmsg(descriptor, &header, 0);
}

TEST_F(TracedThreadTest, WritesToAPipeOrATerminalAreWhole) {
  EXPECT_EQ(short_sends(a_pipe(), write), 0);
  EXPECT_EQ(short_sends(a_pipe(), with_writev), 0);
  EXPECT_EQ(short_sends(a_terminal(), write), 0);
}

TEST_F(TracedThreadTest, WritesToASocketAreWhole) {
  for (const Send& send : std::vector<Send>{write, with_writev, with_send, with_sendmsg}) {
    EXPECT_EQ(short_sends(unix_sockets(SOCK_STREAM), send), 0);
    EXPECT_EQ(short_sends(a_tcp_connection(), send), 0);
  }
}

TEST_F(TracedThreadTest, AWriteThatMayNotBlockSaysHowMuchItHasWritten) {
  Ends ends = a_pipe();
  fcntl(ends.writing.descriptor(), F_SETFL, O_NONBLOCK);
  EXPECT_GT(short_sends(std::move(ends), with_writev), 0);
}

TEST_F(TracedThreadTest, SignalsAllArriveAndTheWritesThatTheyCutShortSayHowMuchTheyHaveWritten) {
  static std::atomic<int> handled;
  int raised = handled = 0;
  const auto before = std::signal(SIGRTMIN, [](int /*signal*/) { ++handled; });  // these queue
  const auto write_under_signals = [&](int descriptor, char* bytes, std::size_t size) {
    const std::jthread signalling([&, thread = gettid()] {
      for (int i = 0; i < 3; ++i, ++raised) {
        usleep(50);
        tgkill(getpid(), thread, SIGRTMIN);
      }
    });
    return with_writev(descriptor, bytes, size);
  };
  EXPECT_GT(short_sends(a_pipe(), write_under_signals), 0);
  EXPECT_EQ(handled, raised);
  std::signal(SIGRTMIN, before);
}

/// Returns how many calls of `recv` with MSG_WAITALL did not give `expected`, when `part` is sent
/// again and again.
int wrong_receives(Ends ends, const std::string& part, const std::string& expected) {
  const std::jthread writer([&] {
    while (send(ends.writing.descriptor(), part.data(), part.size(), MSG_NOSIGNAL) > 0) {
    }
  });
  std::string bytes(message_bytes, '\0');
  const int failures = failures_of([&] {
    const long got = recv(ends.reading.descriptor(), bytes.data(), bytes.size(), MSG_WAITALL);
    return got == std::ssize(expected) && bytes.starts_with(expected);
  });
  ends.reading = {};
  return failures;
}

TEST_F(TracedThreadTest, AReceiveThatWaitsForAllIsWholeButDatagramsStayApart) {
  const std::string message = counting_message();
  const std::string part = message.substr(0, 251UL * 16);
  EXPECT_EQ(wrong_receives(a_tcp_connection(), part, message), 0);
  EXPECT_EQ(wrong_receives(unix_sockets(SOCK_SEQPACKET), part, part), 0);
}

TEST_F(TracedThreadTest, ReadsOfZerosAndRandomBytesAreWhole) {
  std::string bytes(message_bytes, '\0');
  for (const char* path : {"/dev/zero", "/dev/urandom"}) {
    const File file = File::open(path, O_RDONLY);
    const auto read_all = [&] { return read(file.descriptor(), bytes.data(), bytes.size()); };
    EXPECT_EQ(failures_of([&] { return read_all() == message_bytes; }), 0) << path;
  }
  EXPECT_EQ(failures_of([&] { return getrandom(bytes.data(), bytes.size(), 0) == message_bytes; }),
            0);
}

void wait_until_in_call(pid_t thread, int number) {
  const std::string path = fmt::format("/proc/{}/syscall", thread);
  while (!File::open(path, O_RDONLY).read(256).starts_with(fmt::format("{} ", number))) usleep(100);
}

/// Takes the stack of a thread that is blocked half way through `call`, whose system call has
/// that `number`. `meanwhile` then lets the call end. Returns its result, or minus its errno.
long result_after_a_stack(int number, const std::function<long()>& call,
                          const std::function<void(pid_t)>& meanwhile) {
  std::atomic<long> result{0};
  KnownThread calling([&](const std::stop_token& /*stop*/) {
    const long returned = call();
    result = returned < 0 ? -errno : returned;
  });
  wait_until_in_call(calling.id, number);
  EXPECT_TRUE(stop_with_ptrace(calling.id, std::make_shared<StackMemory>(getpid())));
  EXPECT_EQ(result, 0);
  meanwhile(calling.id);
  calling.thread.join();
  return result;
}

TEST_F(TracedThreadTest, AWriteThatStaysBlockedHasAStackAndIsWholeDespiteIgnoredSignals) {
  Ends ends = a_pipe();
  const std::string message = counting_message();
  const auto write_all = [&] {
    const File writing = std::move(ends.writing);
    return write(writing.descriptor(), message.data(), message.size());
  };
  const auto before = std::signal(SIGUSR2, SIG_IGN);
  const auto signal_and_read = [&](pid_t writer) {
    for (const int signal : {SIGWINCH, SIGCHLD, SIGUSR2}) {
      tgkill(getpid(), writer, signal);
      usleep(10'000);
    }
    EXPECT_TRUE(ends.reading.read(2 * message.size()) == message);
  };
  EXPECT_EQ(result_after_a_stack(SYS_write, write_all, signal_and_read), message_bytes);
  std::signal(SIGUSR2, before);
}

TEST_F(TracedThreadTest, AConnectionThatIsResetDuringACallGivesItsError) {
  Ends ends = a_tcp_connection();
  ends.writing.write("the first part");
  std::array<char, 100> bytes{};
  const auto receive = [&] {
    return recv(ends.reading.descriptor(), bytes.data(), bytes.size(), MSG_WAITALL);
  };
  const auto reset = [&](pid_t /*reader*/) {
    const linger at_once{1, 0};
    setsockopt(ends.writing.descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    ends.writing = {};
  };
  EXPECT_EQ(result_after_a_stack(SYS_recvfrom, receive, reset), -ECONNRESET);
}

TEST_F(TracedThreadTest, AProcessThatIsKilledWhileItsWriteIsCompletedCanBeReaped) {
  const Pipe pipe;
  const std::string message = counting_message();
  const pid_t child = fork();
  if (child == 0) _exit(write(pipe.in.descriptor(), message.data(), message.size()) > 0 ? 0 : 1);
  wait_until_in_call(child, SYS_write);
  EXPECT_TRUE(stop_with_ptrace(child, std::make_shared<StackMemory>(child)));
  kill(child, SIGKILL);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, SIGKILL);
}

TEST_F(TracedThreadTest, AWaitThatLinuxWouldNotRestartIsRestarted) {
  const File poller(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{};
  EXPECT_EQ(failures_of([&] { return epoll_wait(poller.descriptor(), &event, 1, 2) == 0; }), 0);
}

}  // namespace
}  // namespace rankbar::detail

#endif
