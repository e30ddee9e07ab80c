#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "system/clock.hpp"
#include "transport/store.hpp"

namespace rankbar::detail {

/// The store while it answers, and a spare mailbox while it does not. A store that a rank serves is
/// usually shut down just before the last letters are written.
class BackedStore : public Mailbox {
 public:
  /// Is given Store::run_name. May return null.
  using MakeSpare = std::function<std::unique_ptr<Mailbox>(const std::string& run_name)>;

  BackedStore(Store store, MakeSpare make_spare)
      : store_(std::move(store)), make_spare_(std::move(make_spare)) {}

  void put(const Letter& letter) override;
  Post collect() override;

 private:
  template <class Call>
  bool try_store(Call call);
  Mailbox& spare();
  bool misses_a_rank(const Post& from_store);

  Store store_;
  MakeSpare make_spare_;
  std::unique_ptr<Mailbox> spare_;
  std::string spare_run_;
  const Stopwatch clock_{};
  double retry_at_ = 0;
  std::string trouble_;  // with the store, once there has been any
  bool shut_down_ = false;
  std::map<int, double> awaited_by_;  // when each open rank's next letter should be in the store
};

}  // namespace rankbar::detail
