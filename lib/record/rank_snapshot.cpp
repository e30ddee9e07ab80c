#include "record/rank_snapshot.hpp"

#include <cstring>

#include "record/record.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view magic = "rankbar letter\n";

/// `magic` and `version` stand first in every release.
struct Header {
  std::uint64_t version = wire_version;
  Key checksum = 0;  // of all that follows it
  double period = 0;
  int ranks = 0;
  int pid = 0;
  std::array<char, 72> host{};
};
constexpr std::size_t checked_from = magic.size() + offsetof(Header, period);

Key checksum_of(std::string_view bytes) { return key_of({}, bytes.substr(checked_from)); }

}  // namespace

bool is_last(const RankSnapshot& snapshot) {
  const NewsTable<JobRecord>& news = snapshot.report.news.of<JobRecord>();
  return news.contains(job_key) && news.at(job_key).now.value.counts.closed > 0;
}

std::string encode(const RankSnapshot& snapshot) {
  Header header{.period = snapshot.period, .ranks = snapshot.ranks, .pid = snapshot.pid};
  snapshot.host.copy(header.host.data(), header.host.size() - 1);
  std::string bytes =
      std::string(magic) + std::string(sizeof header, '\0') + encode(snapshot.report);
  std::memcpy(&bytes[magic.size()], &header, sizeof header);
  const Key checksum = checksum_of(bytes);
  std::memcpy(&bytes[magic.size() + offsetof(Header, checksum)], &checksum, sizeof checksum);
  return bytes;
}

RankSnapshot decode_snapshot(std::string_view bytes) {
  if (!bytes.starts_with(magic) && !magic.starts_with(bytes))
    throw std::runtime_error("is not a file of rankbar's");
  Header header;
  if (bytes.size() < magic.size() + sizeof header) throw std::runtime_error("is cut short");
  std::memcpy(&header, &bytes[magic.size()], sizeof header);
  if (header.version != wire_version) {
    throw std::runtime_error(std::string("was written by ") +
                             (header.version > wire_version ? "a newer" : "an older") +
                             " version of rankbar");
  }
  if (header.checksum != checksum_of(bytes)) throw std::runtime_error("is cut short or damaged");
  header.host.back() = '\0';
  RankSnapshot snapshot{header.ranks, header.pid, header.host.data(), header.period,
                        decode_report(bytes.substr(magic.size() + sizeof header))};
  if (snapshot.report.rank < 0 || snapshot.report.rank >= snapshot.ranks ||
      snapshot.ranks > limits::ranks) {
    throw std::runtime_error("names no rank");
  }
  return snapshot;
}

}  // namespace rankbar::detail
