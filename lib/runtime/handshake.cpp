#include "runtime/handshake.hpp"

#include <unistd.h>

#include <array>

#include "os/format.hpp"
#include "os/process.hpp"
#include "os/thread.hpp"
#include "record/bytes.hpp"
#include "settings/table.hpp"

namespace rankbar::detail {
namespace {

using Word = std::uint64_t;

/// As a peak, the lowest rank for which the condition holds; zero for none.
Word lowest(bool condition, int rank) { return condition ? ~static_cast<Word>(rank) : 0; }

/// This exchange is the same in every release, so that any two can tell each other apart.
bool same_version(Collectives& transport, const Config& config) {
  // The rest of the handshake sends a word for each setting.
  const Word version = wire_version ^ (config.given.size() << 16);
  std::array<Word, 2> extremes{version, ~version};
  transport.all_max(extremes);
  return extremes[0] == ~extremes[1];
}

/// A launcher may pass variables on to some ranks only, so a setting that a rank lacks is no
/// difference.
void compare_settings(Collectives& transport, const Config& config, Console& console) {
  const auto hash = [](const Config::Given& given) { return key_of(NameKind::unit, given.text); };
  std::vector<Word> on_rank_0;
  on_rank_0.reserve(config.given.size());
  for (const auto& [name, given] : config.given) on_rank_0.push_back(hash(given));
  transport.broadcast(std::as_writable_bytes(std::span(on_rank_0)));

  std::vector<Word> first_to_differ;
  for (const auto& [name, given] : config.given) {
    const bool differs = !given.text.empty() && hash(given) != on_rank_0[first_to_differ.size()];
    first_to_differ.push_back(lowest(differs, transport.rank()));
  }
  transport.all_max(first_to_differ);

  auto first = first_to_differ.begin();
  for (const auto& [name, given] : config.given) {
    const bool differs = *first++ == lowest(true, transport.rank());
    if (!given.complaint.empty() && (differs || transport.rank() == 0)) {
      console.warn(
          name, given.complaint + (differs ? format_text(" (on rank {})", transport.rank()) : ""));
    } else if (differs && name != "RANKBAR_DISABLE") {
      console.warn(name,
                   format_text(R"({}="{}" on rank {} differs from rank 0's, which holds for all)",
                               name, given.text.substr(0, 200), transport.rank()));
    }
  }
}

RankLocations gather_locations(Collectives& transport) {
  struct Place {
    std::array<char, 68> host{};  // Linux allows 64 bytes
    int pid = getpid();
  } own;
  host_name().copy(own.host.data(), own.host.size() - 1);
  const std::string all = transport.gather(std::as_bytes(std::span(&own, 1)));
  RankLocations locations;
  ByteReader in{all};
  for (int rank = 0; !in.rest.empty(); ++rank) {
    const auto place = in.take<Place>();
    locations.set(rank, place.host.data(), place.pid);
  }
  transport.broadcast(std::as_writable_bytes(std::span(&own, 1)));
  locations.set(0, own.host.data(), own.pid);
  return locations;
}

/// Gives every rank the values that rank 0 has for the settings that all must use alike.
void adopt_settings_of_rank_0(Collectives& transport, Config& config) {
  for_each_setting([&](const char* name, auto member, auto /*field*/, auto parse,
                       const char* /*problem*/, UsedBy used_by) {
    if (used_by != UsedBy::all_ranks_alike) return;
    const std::string text = text_of_rank_0(transport, config.given.at(name).text);
    const auto value = text.empty() ? std::nullopt : parse(text);
    config.*member = Config().*member;
    if (value) config.*member = *value;
  });
}

}  // namespace

std::optional<Agreement> run_handshake(Collectives& transport, Config& config, Console& console) {
  const int rank = transport.rank();
  const auto refuse = [&](const std::string& reason) {
    if (rank == 0) console.warn("join", reason + ", so rankbar is off on all ranks");
    return std::nullopt;
  };
  if (!same_version(transport, config))
    return refuse("the ranks run different versions of rankbar");
  if (transport.size() > limits::ranks)
    return refuse(format_text("the job has over {} ranks", limits::ranks));

  const bool has_thread = config.disable || can_start_thread();
  std::array<Word, 4> flags{lowest(config.disable, rank), lowest(!config.disable, rank),
                            lowest(transport.callers() != Callers::any_thread, rank),
                            lowest(!has_thread, rank)};
  transport.all_max(flags);
  const auto [disabled, enabled, polled, threadless] = flags;
  if (enabled == 0) return std::nullopt;
  if (disabled != 0) {
    return refuse(
        format_text("RANKBAR_DISABLE is set on rank {} but not on rank {}", ~disabled, ~enabled));
  }

  if (threadless == lowest(true, rank)) console.warn_of_no_thread(rank);
  compare_settings(transport, config, console);
  adopt_settings_of_rank_0(transport, config);
  return Agreement{polled != 0 || threadless != 0, has_thread, gather_locations(transport)};
}

std::string text_of_rank_0(Collectives& transport, std::string text) {
  std::array<Word, 1> size{text.size()};
  transport.broadcast(std::as_writable_bytes(std::span(size)));
  text.resize(size[0]);
  transport.broadcast(std::as_writable_bytes(std::span(text)));
  return text;
}

}  // namespace rankbar::detail
