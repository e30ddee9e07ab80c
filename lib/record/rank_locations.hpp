#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

namespace rankbar::detail {

/// Where each rank runs. Only rank 0 knows that of all.
class RankLocations {
 public:
  RankLocations() = default;
  RankLocations(RankLocations&&) = default;
  RankLocations& operator=(RankLocations&&) = default;

  void set(int rank, const std::string& host, int pid);

  // Empty, and zero, for a rank whose location is not known.
  std::string host_of(int rank) const;
  int pid_of(int rank) const { return place_of(rank).pid; }

  /// "rank 3 (n042, pid 811)", "ranks 3 (...) and 4 (...)", or "9 ranks, among them 3 (...) and
  /// ...". `count` is how many there are, of which `ranks` are known.
  std::string name(std::span<const int> ranks, std::size_t count) const;

 private:
  struct Place {
    const std::string* host = nullptr;
    int pid = 0;
  };

  const Place& place_of(int rank) const;

  std::set<std::string> hosts_;  // each name once, at an address that does not move
  std::vector<Place> places_;
};

}  // namespace rankbar::detail
