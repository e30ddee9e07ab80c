#include "system/host_memory.hpp"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "system/format.hpp"
#include "system/shared_memory.hpp"

namespace rankbar::detail {
namespace {

void* map_from_peer(const File& socket, const std::string& name, std::size_t bytes) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid != geteuid()) {
    return nullptr;
  }
  for (const std::filesystem::path& file : entries_of(format_text("/proc/{}/fd", peer.pid))) {
    if (void* data = map_shared(file.native() + " " + name, bytes)) return data;
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<HostMemory> HostMemory::open(const std::string& name, std::size_t bytes) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(&address.sun_path[1], sizeof address.sun_path - 1);  // abstract names start with 0
  const auto* any_address = reinterpret_cast<const sockaddr*>(&address);

  std::unique_ptr<HostMemory> memory(new HostMemory(bytes));
  File holder(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (bind(holder.descriptor(), any_address, sizeof address) == 0) {
    memory->file_ = make_memory_file(name, bytes);
    // No connection is ever accepted, so each later process takes a place in the backlog.
    if (listen(holder.descriptor(), SOMAXCONN) == 0)
      memory->data_ = map_for_writing(memory->file_, bytes);
    memory->socket_ = std::move(holder);
  } else if (connect(holder.descriptor(), any_address, sizeof address) == 0) {
    memory->data_ = map_from_peer(holder, name, bytes);
  }
  if (memory->data_ == nullptr) return nullptr;
  return memory;
}

HostMemory::~HostMemory() {
  if (data_ != nullptr) munmap(data_, bytes_);
}

}  // namespace rankbar::detail
