#include "exchange/store/tcp_store_client.hpp"

#include <cerrno>
#include <system_error>

#include "record/bytes.hpp"

namespace rankbar::detail {
namespace {

// Numbers travel in the host's byte order, and a text after its 64-bit length. A query goes out in
// one piece, since the older server reads a query to its end before it serves anyone else.
using Length = std::uint64_t;
enum class Query : std::uint8_t {
  validate = 0,
  set = 1,
  compare_set = 2,
  add = 4,
  append = 9,
  multi_get = 10
};
constexpr std::uint32_t validation_number = 0x3C85F7CE;

template <class Number>
Number receive_number(Socket& socket) {
  return ByteReader{socket.receive(sizeof(Number))}.take<Number>();
}

}  // namespace

TcpStoreClient::TcpStoreClient(const std::string& host, int port, double timeout,
                               const Strings& environment)
    : socket_(host, port, timeout, environment) {
  socket_.send(ByteWriter().put(Query::validate).put(validation_number).bytes);
}

void TcpStoreClient::set(std::string_view key, std::string_view value) {
  if (value.size() > most_value_bytes) throw std::system_error(EMSGSIZE, std::generic_category());
  socket_.send(ByteWriter().put(Query::set).put_text<Length>(key).put_text<Length>(value).bytes);
}

void TcpStoreClient::append(std::string_view key, std::string_view more) {
  socket_.send(ByteWriter().put(Query::append).put_text<Length>(key).put_text<Length>(more).bytes);
}

std::string TcpStoreClient::replace(std::string_view key, std::string_view expected,
                                    std::string_view value) {
  ByteWriter out;
  out.put(Query::compare_set).put_text<Length>(key).put_text<Length>(expected);
  socket_.send(out.put_text<Length>(value).bytes);
  return receive_values(1).front();
}

std::int64_t TcpStoreClient::add(std::string_view key, std::int64_t amount) {
  socket_.send(ByteWriter().put(Query::add).put_text<Length>(key).put(amount).bytes);
  return receive_number<std::int64_t>(socket_);
}

std::vector<std::string> TcpStoreClient::set_if_missing(std::span<const std::string> keys,
                                                        std::string_view value) {
  ByteWriter out;
  for (const std::string& key : keys)
    out.put(Query::compare_set).put_text<Length>(key).put_text<Length>("").put_text<Length>(value);
  socket_.send(out.bytes);
  return receive_values(keys.size());
}

std::vector<std::string> TcpStoreClient::get(std::span<const std::string> keys) {
  ByteWriter out;
  out.put(Query::multi_get).put_size<Length>(keys.size());
  for (const std::string& key : keys) out.put_text<Length>(key);
  socket_.send(out.bytes);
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
