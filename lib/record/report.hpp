#pragma once

#include <cstdint>
#include <map>
#include <stdexcept>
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

/// A merged sum cannot be taken apart, and ranks may be stuck in different rounds. So news of a key
/// comes with the rank's last shares, one of which is in the merge that the reader holds.
template <class Part>
struct News {
  Share<Part> now;  // `round` is the last that the rank had started
  std::vector<Share<Part>> before;
};

template <class Part>
using NewsTable = std::map<Key, News<Part>>;

/// One rank's word, outside the rounds.
struct Report {
  int rank = 0;
  PerPart<NewsTable> news;
  Labels labels;
};

inline constexpr std::size_t empty_report_bytes = 7 * sizeof(std::uint32_t);

template <class Part>
std::size_t encoded_bytes(const News<Part>& news) {
  return sizeof(Key) + sizeof(std::uint32_t) + (1 + news.before.size()) * sizeof(Share<Part>);
}
std::size_t encoded_bytes(const Label& label);

std::string encode(const Report& report);
/// Throws std::runtime_error unless the bytes are exactly one report.
Report decode_report(std::string_view bytes);

}  // namespace rankbar::detail
