#include "record/letter.hpp"

#include <cstring>

#include "record/record.hpp"

namespace rankbar::detail {
namespace {

constexpr std::string_view magic = "rankbar letter\n";

/// `magic` and `version` stand first in every release.
struct Envelope {
  std::uint64_t version = wire_version;
  Key checksum = 0;  // of all that follows it
  double period = 0;
  int ranks = 0;
  int pid = 0;
  std::array<char, 72> host{};
};
constexpr std::size_t checked_from = magic.size() + offsetof(Envelope, period);

Key checksum_of(std::string_view bytes) { return key_of({}, bytes.substr(checked_from)); }

}  // namespace

bool is_last(const Letter& letter) {
  const NewsTable<JobRecord>& news = letter.report.news.of<JobRecord>();
  return news.contains(job_key) && news.at(job_key).now.value.counts.closed > 0;
}

std::string encode(const Letter& letter) {
  Envelope envelope{.period = letter.period, .ranks = letter.ranks, .pid = letter.pid};
  letter.host.copy(envelope.host.data(), envelope.host.size() - 1);
  std::string bytes =
      std::string(magic) + std::string(sizeof envelope, '\0') + encode(letter.report);
  std::memcpy(&bytes[magic.size()], &envelope, sizeof envelope);
  const Key checksum = checksum_of(bytes);
  std::memcpy(&bytes[magic.size() + offsetof(Envelope, checksum)], &checksum, sizeof checksum);
  return bytes;
}

Letter decode_letter(std::string_view bytes) {
  if (!bytes.starts_with(magic) && !magic.starts_with(bytes))
    throw std::runtime_error("is not a file of rankbar's");
  Envelope envelope;
  if (bytes.size() < magic.size() + sizeof envelope) throw std::runtime_error("is cut short");
  std::memcpy(&envelope, &bytes[magic.size()], sizeof envelope);
  if (envelope.version != wire_version) {
    throw std::runtime_error(std::string("was written by ") +
                             (envelope.version > wire_version ? "a newer" : "an older") +
                             " version of rankbar");
  }
  if (envelope.checksum != checksum_of(bytes)) throw std::runtime_error("is cut short or damaged");
  envelope.host.back() = '\0';
  Letter letter{envelope.ranks, envelope.pid, envelope.host.data(), envelope.period,
                decode_report(bytes.substr(magic.size() + sizeof envelope))};
  if (letter.report.rank < 0 || letter.report.rank >= letter.ranks ||
      letter.ranks > limits::ranks) {
    throw std::runtime_error("names no rank");
  }
  return letter;
}

}  // namespace rankbar::detail
