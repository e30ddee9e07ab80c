#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "system/child.hpp"
#include "system/file.hpp"

namespace rankbar::detail {

/// A TCP connection on which no wait lasts over `timeout` seconds. Its calls throw
/// std::system_error: `timed_out` for a peer that is silent, `connection_reset` for one that left.
class Socket {
 public:
  /// `environment` is for the program that looks a host's name up.
  Socket(const std::string& host, int port, double timeout, const Strings& environment);

  void send(std::string_view bytes) const;
  std::string receive(std::size_t size);

 private:
  void wait_until(short ready) const;

  File file_;
  int timeout_ms_;
  std::string received_;
  std::size_t taken_ = 0;
};

}  // namespace rankbar::detail
