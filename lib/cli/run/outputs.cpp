#include "cli/run/outputs.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/format.hpp"
#include "os/local_socket.hpp"
#include "os/process.hpp"
#include "preload/page.h"

namespace rankbar::cli {
namespace {

std::string identity_of_descriptor(int descriptor) {
  return identity_of_file(detail::format_text("/proc/self/fd/{}", descriptor));
}

/// Whether a relay could hide no error from the program. It would on a device such as /dev/full.
bool can_be_relayed(int descriptor, const struct stat& state) {
  pollfd broken{descriptor, 0, 0};
  struct stat nothing {};
  const bool is_null = stat("/dev/null", &nothing) == 0 && S_ISCHR(state.st_mode) &&
                       state.st_rdev == nothing.st_rdev;
  return poll(&broken, 1, 0) == 0 &&
         (S_ISFIFO(state.st_mode) || S_ISSOCK(state.st_mode) || is_null || isatty(descriptor) != 0);
}

}  // namespace

std::string identity_of_file(const std::string& path) {
  struct stat state {};
  if (stat(path.c_str(), &state) != 0) return "";
  return detail::format_text("{}:{}", state.st_dev, state.st_ino);
}

/// In a file that several programs write to, nothing says whose a line is.
Outputs::Way Outputs::way_for_file(int descriptor, const Needs& needs) {
  const std::string file = identity_of_descriptor(descriptor);
  if (needs.ranks > 1) {
    if (file != identity_of_file(detail::format_text("/proc/{}/fd/{}", getppid(), descriptor)))
      return Way::read;
    // Where any rank's position is that of all, one reader is enough.
    return needs.ranks_count_apart ? Way::relay : (needs.rank == 0 ? Way::read : Way::leave);
  }
  if (detail::variable(RANKBAR_PAGE_VARIABLE)) return Way::read;  // the claim is our own ancestor's
  const std::string name = "rankbar-output-" + file;
  if (detail::File claim = detail::listen_locally(name)) {
    claims_.push_back(std::move(claim));
    return Way::read;
  }
  return detail::connect_locally(name) ? Way::relay : Way::read;
}

bool Outputs::is_a_file_shared() const {
  return std::ranges::any_of(claims_, [](const detail::File& claim) {
    pollfd called{claim.descriptor(), POLLIN, 0};
    return poll(&called, 1, 0) > 0;
  });
}

void Outputs::arrange(const Needs& needs) {
  std::string previous;
  Relay* relay = nullptr;
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat state {};
    if (fstat(number, &state) != 0 || (fcntl(number, F_GETFL) & O_ACCMODE) == O_RDONLY) continue;
    // One relay serves both if they lead to the same place, which keeps their order.
    if (const std::string file = identity_of_descriptor(number);
        std::exchange(previous, file) != file) {
      relay = nullptr;
      Way way = can_be_relayed(number, state) ? Way::relay : Way::leave;
      if (S_ISREG(state.st_mode)) way = way_for_file(number, needs);
      if (way == Way::leave) continue;
      if (way == Way::read) files_.push_back(number);
      if (way == Way::relay)
        relay = &relays_.emplace_back(number, needs.is_under_launcher && isatty(number) == 0);
    }
    if (relay != nullptr) replacements_.emplace_back(relay->programs_end(), number);
    if (relay != nullptr && number == STDERR_FILENO) relay_of_standard_error_ = &relay->state();
    if (number == STDOUT_FILENO && isatty(number) == 0)
      buffered_output_ = identity_of_descriptor(relay != nullptr ? relay->programs_end() : number);
  }
}

}  // namespace rankbar::cli
