#include "exchange/store/torch_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>

#include "exchange/store/folders.hpp"

namespace rankbar::detail {
namespace {

constexpr double store_timeout = 3;
/// The server does nothing else while it answers, and the job's own calls must not wait for long.
constexpr int keys_a_request = 64;

}  // namespace

TorchStore::TorchStore(StoreAddress address, const std::string& program,
                       const std::string& job_name, int rank, int ranks)
    : address_(std::move(address)),
      program_key_(file_name_for(program)),
      job_key_(file_name_for(job_name)),
      rank_(rank),
      ranks_(ranks) {}

std::string TorchStore::generation_key(std::string_view name) const {
  return fmt::format("rankbar/{}/{}/{}/{}", program_key_, ranks_, generation_, name);
}

bool TorchStore::generation_is_over() { return client_->add(generation_key("over"), 0) > 0; }

void TorchStore::meet() {
  const auto holder_of = [&](std::string key, std::string_view claim) {
    return client_->set_if_missing(std::array{std::move(key)}, claim).front();
  };
  while (generation_ < address_.restarts || generation_is_over() ||
         holder_of(generation_key(fmt::format("worker/{}", rank_)), address_.worker) !=
             address_.worker) {
    client_->add(generation_key("over"), 1);
    ++generation_;
    run_key_.clear();
  }
  // A claim can be repeated after a lost answer, which a counter could not.
  if (claim_.empty()) claim_ = fresh_run_name();
  std::string run;
  for (int nth = 1; run.empty(); ++nth) {
    const std::string key = generation_key(fmt::format("{}/{}/", job_key_, nth));
    if (holder_of(fmt::format("{}place/{}", key, rank_), claim_) == claim_) run = key;
  }
  run_name_ = holder_of(run + "name", claim_);
  run_key_ = run;
}

template <class Call>
auto TorchStore::connected(Call call) try {
  if (!client_) client_.emplace(address_.host, address_.port, store_timeout, environment_);
  if (run_key_.empty()) meet();
  return call();
} catch (const std::system_error&) {
  client_.reset();
  throw;
}

void TorchStore::put(const RankSnapshot& snapshot) {
  ++serial_;
  const std::string value =
      std::string(reinterpret_cast<const char*>(&serial_), sizeof serial_) + encode(snapshot);
  connected([&] {
    for (;; meet()) {
      client_->set(run_key_ + std::to_string(rank_), value);
      if (!generation_is_over()) return;
    }
  });
}

void TorchStore::read(int first, int count, StoreContents& post) {
  std::vector<std::string> keys;
  for (int rank = first; rank < first + count; ++rank)
    keys.push_back(run_key_ + std::to_string(rank));
  const bool exist = std::ssize(seen_) >= first + count;
  const std::vector<std::string> values =
      exist ? client_->get(keys) : client_->set_if_missing(keys, "");
  if (!exist) seen_.resize(seen_.size() + keys.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t rank = static_cast<std::size_t>(first) + i;
    std::uint64_t serial = 0;
    if (values[i].size() < sizeof serial) continue;
    std::memcpy(&serial, values[i].data(), sizeof serial);
    if (std::exchange(seen_[rank], serial) == serial) continue;
    try {
      post.snapshots.push_back(
          {decode_snapshot(std::string_view(values[i]).substr(sizeof serial)), std::nullopt});
    } catch (const std::runtime_error& error) {
      post.problems.push_back(
          fmt::format("rank {}'s letter in torch's store is ignored: it {}", rank, error.what()));
    }
  }
}

StoreContents TorchStore::collect() try {
  return connected([&] {
    if (generation_is_over()) meet();
    StoreContents post;
    post.afresh = !collected_run_.empty() && collected_run_ != run_key_;
    if (collected_run_ != run_key_) seen_.clear();
    for (int first = 0; first < ranks_; first += keys_a_request) {
      read(first, std::min(keys_a_request, ranks_ - first), post);
    }
    collected_run_ = run_key_;
    return post;
  });
} catch (const std::system_error&) {
  seen_.clear();  // what had been read is lost
  throw;
}

}  // namespace rankbar::detail
