#include "record/rank_locations.hpp"

#include "os/format.hpp"
#include "text/wording.hpp"

namespace rankbar::detail {

void RankLocations::set(int rank, const std::string& host, int pid) {
  const auto index = static_cast<std::size_t>(rank);
  if (places_.size() <= index) places_.resize(index + 1);
  places_[index] = {&*hosts_.insert(host).first, pid};
}

const RankLocations::Place& RankLocations::place_of(int rank) const {
  static constexpr Place unknown{nullptr, 0};
  const auto index = static_cast<std::size_t>(rank);
  return index < places_.size() ? places_[index] : unknown;
}

std::string RankLocations::host_of(int rank) const {
  const Place& place = place_of(rank);
  return place.host != nullptr ? *place.host : "";
}

std::string RankLocations::name(std::span<const int> ranks, std::size_t count) const {
  const std::size_t shown = std::min<std::size_t>(ranks.size(), 3);
  std::string text = count == 1 ? "rank " : "ranks ";
  if (count > shown) text = format_text("{} ranks, among them ", count);
  for (std::size_t i = 0; i < shown; ++i) {
    if (i > 0) text += i + 1 == shown ? " and " : ", ";
    text += std::to_string(ranks[i]);
    if (const Place& place = place_of(ranks[i]); place.host != nullptr) {
      text += format_text(" ({}, pid {})", printable(*place.host), place.pid);
    }
  }
  return count > shown ? text + "," : text;
}

}  // namespace rankbar::detail
