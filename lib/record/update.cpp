#include "record/update.hpp"

#include <bit>

#include "record/bytes.hpp"

namespace rankbar::detail {

namespace {

// Half of a share is zeros, and without them a usual update fits one datagram. So a share is
// written as one bit for each of its words, and then the words that are not zero.
template <class Part>
using Words = std::array<std::uint64_t, sizeof(Share<Part>) / sizeof(std::uint64_t)>;
template <class Part>
using WordBits = std::array<std::uint8_t, (std::tuple_size_v<Words<Part>> + 7) / 8>;

template <class Part>
void put_share(ByteWriter& out, const Share<Part>& share) {
  auto words = std::bit_cast<Words<Part>>(share);
  WordBits<Part> bits{};
  std::size_t kept = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == 0) continue;
    bits[i / 8] |= static_cast<std::uint8_t>(1U << i % 8);
    words[kept++] = words[i];
  }
  out.put(bits).append({reinterpret_cast<const char*>(words.data()), kept * sizeof words[0]});
}

template <class Part>
Share<Part> take_share(ByteReader& in) {
  const auto bits = in.take<WordBits<Part>>();
  Words<Part> words{};
  for (std::size_t i = 0; i < words.size(); ++i) {
    if ((bits[i / 8] >> i % 8 & 1) != 0) words[i] = in.take<std::uint64_t>();
  }
  return std::bit_cast<Share<Part>>(words);
}

}  // namespace

Update update_of(int rank, const Snapshot& own, const Labels& labels) {
  return update_of(rank, own, labels, [](Key /*key*/, const auto& /*entry*/) { return true; });
}

JobRecord job_in(const PerPart<EntryUpdates>& entries) {
  const auto job = entries.of<JobRecord>().find(job_key);
  return job == entries.of<JobRecord>().end() ? JobRecord{} : job->second.now.value;
}

std::string encode(const Update& update) {
  ByteWriter out;
  out.put(update.rank).put(update.pid).put_text<std::uint8_t>(update.host);
  for_each_part([&]<class Part>() {
    out.put_size(update.entries.of<Part>().size());
    for (const auto& [key, entry] : update.entries.of<Part>()) {
      put_share(out.put(key), entry.now);
      out.put_size<std::uint8_t>(entry.before.size());
      for (const Share<Part>& share : entry.before) put_share(out, share);
    }
  });
  out.put_size(update.labels.size());
  for (const auto& [key, label] : update.labels)
    out.put(key).put(label.bar).put(label.kind).put_text<std::uint8_t>(label.text);
  return std::move(out.bytes);
}

Update decode_update(std::string_view bytes) {
  ByteReader in{bytes};
  Update update{in.take<int>(), in.take<int>(), in.take_text<std::uint8_t>(), {}, {}};
  for_each_part([&]<class Part>() {
    auto entries = in.take<std::uint32_t>();
    if (entries > most_keys<Part>) throw std::runtime_error("has too many entries");
    for (; entries > 0; --entries) {
      EntryUpdate<Part>& entry = update.entries.of<Part>()[in.take<Key>()];
      entry.now = take_share<Part>(in);
      for (auto shares = in.take<std::uint8_t>(); shares > 0; --shares)
        entry.before.push_back(take_share<Part>(in));
    }
  });
  for (auto labels = in.take<std::uint32_t>(); labels > 0; --labels) {
    Label& label = update.labels[in.take<Key>()];
    label.bar = in.take<Key>();
    label.kind = in.take<NameKind>();
    label.text = in.take_text<std::uint8_t>();
  }
  if (!in.rest.empty()) throw std::runtime_error("has bytes after its end");
  return update;
}

}  // namespace rankbar::detail
