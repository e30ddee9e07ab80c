#include "os/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>
#include <system_error>
#include "os/format.hpp"
#include "os/thread.hpp"

namespace rankbar::detail {

File make_memory_file(const std::string& name, std::size_t bytes) {
  const BlockedSignals blocked;  // a limit on the size of files holds for this one too
  File file(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (!file || ftruncate(file.descriptor(), static_cast<off_t>(bytes)) != 0) return {};
  return file;
}

void* map_for_writing(const File& file, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

SharedMemory::SharedMemory(std::string_view name_prefix, std::size_t bytes) {
  std::random_device random;
  const std::string name = format_text("{}{:08x}{:08x}", name_prefix, random(), random());
  file_ = make_memory_file(name, bytes);
  if (file_) data_ = map_for_writing(file_, bytes);
  if (data_ == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  address_ = format_text("/proc/{}/fd/{} {}", getpid(), file_.descriptor(), name);
}

void* map_shared(const std::string& address, std::size_t bytes) {
  const std::size_t space = address.find(' ');
  const std::string path = address.substr(0, space);
  // By now the process id or the descriptor may be another's, and opening that could block.
  std::error_code error;
  const std::string expected = format_text("/memfd:{} (deleted)", address.substr(space + 1));
  if (std::filesystem::read_symlink(path, error) != expected) return nullptr;
  const File file(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file || lseek(file.descriptor(), 0, SEEK_END) != static_cast<off_t>(bytes)) return nullptr;
  return map_for_writing(file, bytes);
}

}  // namespace rankbar::detail
