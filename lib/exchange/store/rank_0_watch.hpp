#pragma once

#include <optional>

#include "exchange/store/async_store_client.hpp"
#include "measure/local_state.hpp"

namespace rankbar::detail {

/// Rank 0 cannot report its own silence. So while rank 1 stands still, it reads the store too.
class Rank0Watch {
 public:
  /// Call it often, with the mutex of `local`. It reads only while `is_expected`.
  void update(double now, bool is_expected, AsyncStoreClient& client, LocalState& local);
  /// Names rank 0 if it is silent.
  void add_to(Coverage& coverage) const;

 private:
  std::optional<Heartbeat> heartbeat_;  // unless rank 0 has closed, or was never heard
  Listening listening_;
};

}  // namespace rankbar::detail
