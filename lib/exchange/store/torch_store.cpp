#include "exchange/store/torch_store.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <numeric>
#include <set>
#include <system_error>

#include "exchange/store/folders.hpp"
#include "record/bytes.hpp"
#include "system/format.hpp"

namespace rankbar::detail {
namespace {

constexpr double store_timeout = 3;
/// The server does nothing else while it answers, and the job's own calls must not wait for long.
constexpr std::size_t keys_a_request = 64;

std::string request_key(Topic topic) { return topic == Topic::stop ? "stop" : "request"; }
std::string answers_key(Topic topic) { return topic == Topic::stop ? "promise/" : "answer/"; }

}  // namespace

TorchStore::TorchStore(StoreAddress address, const std::string& program,
                       const std::string& job_name, int rank, int ranks)
    : address_(std::move(address)),
      program_key_(file_name_for(program)),
      job_key_(file_name_for(job_name)),
      rank_(rank),
      ranks_(ranks) {}

std::string TorchStore::generation_key(std::string_view name) const {
  return format_text("rankbar/{}/{}/{}/{}", program_key_, ranks_, generation_, name);
}

bool TorchStore::generation_is_over() { return client_->add(generation_key("over"), 0) > 0; }

void TorchStore::find_run() {
  const auto holder_of = [&](std::string key, std::string_view claim) {
    return client_->set_if_missing(std::array{std::move(key)}, claim).front();
  };
  while (generation_ < address_.restarts || generation_is_over() ||
         holder_of(generation_key(format_text("worker/{}", rank_)), address_.worker) !=
             address_.worker) {
    client_->add(generation_key("over"), 1);
    ++generation_;
    run_key_.clear();
  }
  // A claim can be repeated after a lost answer, which a counter could not.
  if (claim_.empty()) claim_ = fresh_run_name();
  std::string run;
  for (int nth = 1; run.empty(); ++nth) {
    const std::string key = generation_key(format_text("{}/{}/", job_key_, nth));
    if (holder_of(format_text("{}place/{}", key, rank_), claim_) == claim_) run = key;
  }
  run_name_ = holder_of(run + "name", claim_);
  run_key_ = run;
}

template <class Call>
auto TorchStore::connected(Call call) try {
  if (!client_) client_.emplace(address_.host, address_.port, store_timeout, environment_);
  if (run_key_.empty()) find_run();
  return call();
} catch (const std::system_error&) {
  client_.reset();
  seen_.clear();  // the next server may be a new one
  throw;
}

void TorchStore::put(const RankSnapshot& snapshot) {
  const std::string value = ByteWriter().put(++serial_).bytes + encode(snapshot);
  connected([&] {
    for (;; find_run()) {
      client_->set(run_key_ + std::to_string(rank_), value);
      client_->append(run_key_ + "writers", ByteWriter().put(rank_).bytes);
      if (!generation_is_over()) return;
    }
  });
}

/// One value for each rank. It is empty if the rank has not written.
std::vector<std::string> TorchStore::read_ranks(const std::vector<int>& ranks,
                                                std::string_view prefix, bool keys_exist) {
  std::vector<std::string> values;
  for (std::size_t first = 0; first < ranks.size(); first += keys_a_request) {
    std::vector<std::string> keys;
    for (std::size_t i = first; i < std::min(ranks.size(), first + keys_a_request); ++i)
      keys.push_back(format_text("{}{}{}", run_key_, prefix, ranks[i]));
    std::ranges::move(keys_exist ? client_->get(keys) : client_->set_if_missing(keys, ""),
                      std::back_inserter(values));
  }
  return values;
}

/// The ranks that have written since the last call, in order. The list in the store is emptied only
/// if no rank has added to it meanwhile, so none is lost.
std::vector<int> TorchStore::take_writers() {
  const std::string key = run_key_ + "writers";
  std::string list = client_->replace(key, "", "");
  for (int attempt = 0; attempt < 3 && !list.empty(); ++attempt) {
    std::string longer = client_->replace(key, list, "");
    if (longer.empty()) break;
    list = std::move(longer);
  }
  std::set<int> writers;
  for (ByteReader in{list}; in.rest.size() >= sizeof(int);) {
    if (const int rank = in.take<int>(); rank >= 0 && rank < ranks_) writers.insert(rank);
  }
  return {writers.begin(), writers.end()};
}

StoreContents TorchStore::collect() {
  StoreContents contents;
  std::vector<int> ranks{0};
  const std::vector<std::string> values = connected([&] {
    if (generation_is_over()) find_run();
    if (collected_run_ != run_key_) seen_.clear();
    if (rank_ == 0) ranks = take_writers();
    if (rank_ == 0 && seen_.empty()) {
      ranks.resize(static_cast<std::size_t>(ranks_));
      std::iota(ranks.begin(), ranks.end(), 0);
    }
    return read_ranks(ranks, "", !seen_.empty());
  });
  contents.is_new_run = !collected_run_.empty() && collected_run_ != run_key_;
  collected_run_ = run_key_;
  seen_.resize(static_cast<std::size_t>(ranks_));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].empty()) continue;
    const auto rank = static_cast<std::size_t>(ranks[i]);
    try {
      ByteReader in{values[i]};
      const auto serial = in.take<std::uint64_t>();
      if (std::exchange(seen_[rank], serial) != serial)
        contents.snapshots.push_back({decode_snapshot(in.rest), std::nullopt});
    } catch (const std::runtime_error& error) {
      contents.problems.push_back(
          format_text("rank {}'s update in torch's store is ignored: it {}", rank, error.what()));
    }
  }
  return contents;
}

std::string TorchStore::run_name() {
  return connected([&] { return run_name_; });
}

void TorchStore::send_request(Topic topic, const Request& request) {
  requests_[topic] = request;
  connected([&] { client_->set(run_key_ + request_key(topic), encode(request)); });
}

std::optional<Request> TorchStore::receive_request(Topic topic) {
  const std::string value = connected([&] {
    return client_->set_if_missing(std::array{run_key_ + request_key(topic)}, "").front();
  });
  return value.empty() ? std::nullopt : std::optional(decode_request(value));
}

void TorchStore::send_answers(Topic topic, int rank, const std::vector<Answer>& answers) {
  connected([&] {
    client_->set(format_text("{}{}{}", run_key_, answers_key(topic), rank), encode(answers));
  });
}

std::vector<Answer> TorchStore::receive_answers(Topic topic) {
  const std::vector<int> asked = requests_[topic].asked_ranks(ranks_);
  std::vector<Answer> answers;
  for (const std::string& value :
       connected([&] { return read_ranks(asked, answers_key(topic), false); })) {
    if (!value.empty()) std::ranges::move(decode_answers(value), std::back_inserter(answers));
  }
  return answers;
}

}  // namespace rankbar::detail
