#include "record/bytes.hpp"

#include "record/record.hpp"

namespace rankbar::detail {

std::string with_header(std::string_view magic, std::string_view body) {
  return std::move(
      ByteWriter().append(magic).put(wire_version).put(key_of({}, body)).append(body).bytes);
}

ByteReader after_header(std::string_view magic, std::string_view bytes) {
  if (!bytes.starts_with(magic) && !magic.starts_with(bytes))
    throw std::runtime_error("is not a file of rankbar's");
  ByteReader reader{bytes};
  reader.take(magic.size());
  if (const auto version = reader.take<std::uint64_t>(); version != wire_version) {
    throw std::runtime_error(std::string("was written by ") +
                             (version > wire_version ? "a newer" : "an older") +
                             " version of rankbar");
  }
  const auto checksum = reader.take<Key>();
  if (checksum != key_of({}, reader.rest)) throw std::runtime_error("is cut short or damaged");
  return reader;
}

}  // namespace rankbar::detail
