#include "transport/backed_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <system_error>

namespace rankbar::detail {

template <class Call>
bool BackedStore::try_store(Call call) {
  constexpr double rest = 2;
  if (shut_down_ || clock_.seconds() < retry_at_) return false;
  try {
    call();
    return true;
  } catch (const std::system_error& error) {
    // Whatever takes the port after a store that has gone is another job's.
    shut_down_ = error.code() == std::errc::connection_reset ||
                 error.code() == std::errc::connection_refused;
    retry_at_ = clock_.seconds() + rest;
    trouble_ = fmt::format("torch's store at {}:{} does not answer ({})", store_.address().host,
                           store_.address().port, error.code().message());
    return false;
  }
}

Mailbox& BackedStore::spare() {
  if (!spare_ || spare_run_ != store_.run_name()) {
    spare_run_ = store_.run_name();
    spare_ = make_spare_(spare_run_);
  }
  if (!spare_) throw std::runtime_error(trouble_ + ", and there is no directory; set RANKBAR_DIR");
  return *spare_;
}

void BackedStore::put(const Letter& letter) {
  if (!try_store([&] { store_.put(letter); })) return spare().put(letter);
  if (!store_.address().served_by_a_rank || !is_last(letter)) return;
  try {
    spare().put(letter);  // the store may go before rank 0 has read it
  } catch (const std::runtime_error&) {
    // It is in the store, which is likely to be enough.
  }
}

Post BackedStore::collect() {
  Post post;
  const bool answered = try_store([&] { post = store_.collect(); });
  if (trouble_.empty()) return post;
  if (!shut_down_ || !store_.address().served_by_a_rank) {
    post.problems.push_back(trouble_ + ", so the ranks report through the directory meanwhile");
  }
  try {
    Post more = spare().collect();
    std::ranges::move(more.deliveries, std::back_inserter(post.deliveries));
    std::ranges::move(more.problems, std::back_inserter(post.problems));
  } catch (const std::runtime_error&) {
    if (!answered) throw;
  }
  return post;
}

}  // namespace rankbar::detail
