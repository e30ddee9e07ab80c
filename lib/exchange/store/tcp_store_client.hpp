#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "system/socket.hpp"

namespace rankbar::detail {

/// A client of torch's TCPStore, from torch 2.2 on. Torch's own cannot bound a call to a frozen
/// server, and would need the interpreter's lock. Calls throw std::system_error, after which the
/// client is of no more use.
class TcpStoreClient {
 public:
  /// Half of what the server takes.
  static constexpr std::size_t most_value_bytes = std::size_t{4} << 20;

  TcpStoreClient(const std::string& host, int port, double timeout, const Strings& environment);

  /// Has no answer: it is known to have arrived once a later call has returned.
  void set(std::string_view key, std::string_view value);
  /// Has no answer either. A missing key counts as empty.
  void append(std::string_view key, std::string_view more);
  /// Sets the key only if it holds `expected`, and returns what it holds then.
  std::string replace(std::string_view key, std::string_view expected, std::string_view value);
  /// Returns the sum. A missing key counts as zero.
  std::int64_t add(std::string_view key, std::int64_t amount);
  /// Sets the keys that are missing, and returns what each key holds.
  std::vector<std::string> set_if_missing(std::span<const std::string> keys,
                                          std::string_view value);
  /// Only for keys that exist: a missing one ends the connection.
  std::vector<std::string> get(std::span<const std::string> keys);

 private:
  std::vector<std::string> receive_values(std::size_t count);

  Socket socket_;
};

}  // namespace rankbar::detail
