#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "record/snapshot.hpp"

namespace rankbar::detail {

/// What a rank put into one round for one key.
template <class Part>
struct Share {
  std::uint64_t round = 0;
  std::uint64_t stamp = 0;  // of its own entry
  Part value{};
};

/// A rank's newest value for a key. The reader must subtract the rank's old share from the merged
/// sum, and may hold the merge of any recent round. So the shares of those rounds come with it.
template <class Part>
struct News {
  Share<Part> now;  // `round` is the last that the rank had started
  std::vector<Share<Part>> before;
};

template <class Part>
using NewsTable = std::map<Key, News<Part>>;

/// One rank's update that travels outside the allreduce: point to point, or through a store.
struct Report {
  int rank = 0;
  PerPart<NewsTable> news;
  Labels labels;
};

/// The newest values in a report.
inline Snapshot snapshot_in(const Report& report) {
  Snapshot snapshot;
  for_each_part([&]<class Part>() {
    for (const auto& [key, news] : report.news.of<Part>())
      snapshot.of<Part>()[key].value = news.now.value;
  });
  return snapshot;
}

/// With the byte that gives a message's type.
inline constexpr std::size_t empty_report_bytes = 7 * sizeof(std::uint32_t) + 1;

template <class Part>
std::size_t encoded_bytes(const News<Part>& news) {
  return sizeof(Key) + sizeof(std::uint32_t) + (1 + news.before.size()) * sizeof(Share<Part>);
}
std::size_t encoded_bytes(const Label& label);

std::string encode(const Report& report);
/// Throws std::runtime_error unless the bytes are exactly one report.
Report decode_report(std::string_view bytes);

}  // namespace rankbar::detail
