#pragma once

// Everything that rankbar sends or stores in binary is written and read with these. Numbers keep
// the host's byte order.

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace rankbar::detail {

struct ByteWriter {
  template <class T>
  ByteWriter& put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return append({reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <class Size = std::uint32_t>
  ByteWriter& put_size(std::size_t size) {
    return put(static_cast<Size>(size));
  }
  /// The length, and then the text.
  template <class Size = std::uint32_t>
  ByteWriter& put_text(std::string_view text) {
    return put_size<Size>(text.size()).append(text);
  }
  ByteWriter& append(std::string_view more) {
    bytes += more;
    return *this;
  }

  std::string bytes;
};

/// Throws std::runtime_error past the end. Error messages here complete a sentence about "it".
struct ByteReader {
  std::string_view take(std::size_t size) {
    if (rest.size() < size) throw std::runtime_error("is cut short");
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }
  template <class T>
  T take() {
    T value;
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }
  template <class Size = std::uint32_t>
  std::string take_text() {
    return std::string(take(take<Size>()));
  }

  std::string_view rest;
};

/// For bytes that outlive their message, in a file or a store. Puts `magic`, the version of the
/// format and a checksum in front. The first two stand there in every release.
std::string with_header(std::string_view magic, std::string_view body);
/// Checks the header, and returns a reader of the body. Throws std::runtime_error.
ByteReader after_header(std::string_view magic, std::string_view bytes);

}  // namespace rankbar::detail
