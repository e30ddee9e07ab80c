#include "runs/last_updates.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/file.hpp"
#include "os/format.hpp"
#include "record/bytes.hpp"
#include "runs/folders.hpp"

namespace rankbar::detail {

namespace {

// The file is a series of entries, each of which is its length, the job's size, and the updates of
// one writer.
constexpr std::string_view entry_magic = "rankbar updates\n";
constexpr std::size_t longest_file = std::size_t{256} << 20;

std::vector<Update> take_entry(ByteReader& in, int& ranks) {
  ByteReader entry = after_header(entry_magic, in.take(in.take<std::uint32_t>()));
  ranks = std::clamp(entry.take<int>(), 1, limits::ranks);
  std::vector<Update> updates;
  while (!entry.rest.empty())
    updates.push_back(decode_update(entry.take(entry.take<std::uint32_t>())));
  return updates;
}

std::string bytes_from(const std::filesystem::path& path, std::size_t offset) {
  const File file = File::open(path, O_RDONLY | O_NONBLOCK);
  struct stat info {};
  if (fstat(file.descriptor(), &info) != 0) throw_errno();
  if (!S_ISREG(info.st_mode)) throw std::length_error("is not a regular file");
  if (std::cmp_greater(info.st_size, longest_file)) throw std::length_error("is too large");
  lseek(file.descriptor(), static_cast<off_t>(offset), SEEK_SET);
  return file.read(longest_file);
}

}  // namespace

void add_last_updates(const std::filesystem::path& run, int ranks,
                      const std::vector<Update>& updates) {
  ByteWriter entry;
  entry.put(ranks);
  for (const Update& update : updates) entry.put_text(encode(update));
  const File file =
      File::open(run / last_updates_name, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0600);
  // Over NFS, appends from two hosts may overwrite each other unless they lock the file. A rank
  // that is frozen with the lock holds up only the others' workers, for which nothing waits long.
  flock(file.descriptor(), LOCK_EX);
  file.write(ByteWriter().put_text(with_header(entry_magic, entry.bytes)).bytes);
  flock(file.descriptor(), LOCK_UN);  // a forked child may have the file open too
}

LastUpdates read_last_updates(const std::filesystem::path& run, std::size_t offset) {
  const std::filesystem::path path = run / last_updates_name;
  LastUpdates found{{}, {}, 0, offset, ""};
  const auto pass_over = [&](const std::exception& error) {
    found.problem = format_text(R"(some of "{}" is ignored: it {})", path.native(), error.what());
  };
  std::string bytes;
  try {
    bytes = bytes_from(path, offset);
  } catch (const std::length_error& error) {
    pass_over(error);
  } catch (const std::system_error& error) {
    if (error.code().value() != ENOENT && error.code().value() != ENOTDIR)
      throw TransientError(
          format_text(R"("{}" cannot be read: {})", path.native(), error.code().message()));
  }
  for (std::size_t start = 0; start < bytes.size();) {
    try {
      ByteReader in{std::string_view(bytes).substr(start)};
      std::vector<Update> updates = take_entry(in, found.ranks);
      const bool is_rank_0s = std::ranges::count(updates, 0, &Update::rank) > 0;
      std::ranges::move(updates, std::back_inserter(is_rank_0s ? found.of_rank_0 : found.of_ranks));
      start = bytes.size() - in.rest.size();
      found.bytes_read = offset + start;
    } catch (const std::runtime_error& error) {
      pass_over(error);
      start = std::min(bytes.find(entry_magic, start + sizeof(std::uint32_t) + 1),
                       bytes.size() + sizeof(std::uint32_t)) -
              sizeof(std::uint32_t);
    }
  }
  return found;
}

}  // namespace rankbar::detail
