#include "exchange/store/tcp_store_client.hpp"

#include <cerrno>
#include <cstring>
#include <system_error>

namespace rankbar::detail {
namespace {

enum class Query : std::uint8_t { validate = 0, set = 1, compare_set = 2, add = 4, multi_get = 10 };
constexpr std::uint32_t validation_number = 0x3C85F7CE;

/// Numbers travel in the host's byte order, and a text after its length. A request goes out in one
/// piece, since the older server reads a request to its end before it serves anyone else.
class Request {
 public:
  template <class Number>
  Request& number(Number value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  Request& text(std::string_view value) {
    number(std::uint64_t{value.size()});
    bytes_ += value;
    return *this;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

template <class Number>
Number receive_number(Socket& socket) {
  Number number = 0;
  std::memcpy(&number, socket.receive(sizeof number).data(), sizeof number);
  return number;
}

}  // namespace

TcpStoreClient::TcpStoreClient(const std::string& host, int port, double timeout,
                               const Strings& environment)
    : socket_(host, port, timeout, environment) {
  socket_.send(Request().number(Query::validate).number(validation_number).bytes());
}

void TcpStoreClient::set(std::string_view key, std::string_view value) {
  if (value.size() > most_value_bytes) throw std::system_error(EMSGSIZE, std::generic_category());
  socket_.send(Request().number(Query::set).text(key).text(value).bytes());
}

std::int64_t TcpStoreClient::add(std::string_view key, std::int64_t amount) {
  socket_.send(Request().number(Query::add).text(key).number(amount).bytes());
  return receive_number<std::int64_t>(socket_);
}

std::vector<std::string> TcpStoreClient::set_if_missing(std::span<const std::string> keys,
                                                        std::string_view value) {
  Request request;
  for (const std::string& key : keys)
    request.number(Query::compare_set).text(key).text("").text(value);
  socket_.send(request.bytes());
  return receive_values(keys.size());
}

std::vector<std::string> TcpStoreClient::get(std::span<const std::string> keys) {
  Request request;
  request.number(Query::multi_get).number(std::uint64_t{keys.size()});
  for (const std::string& key : keys) request.text(key);
  socket_.send(request.bytes());
  return receive_values(keys.size());
}

std::vector<std::string> TcpStoreClient::receive_values(std::size_t count) {
  std::vector<std::string> values(count);
  for (std::string& value : values) {
    const auto size = receive_number<std::uint64_t>(socket_);
    if (size > most_value_bytes) throw std::system_error(EPROTO, std::generic_category());
    value = socket_.receive(size);
  }
  return values;
}

}  // namespace rankbar::detail
