#include "record/bytes.hpp"

#include <bit>

#include "record/record.hpp"

namespace rankbar::detail {
namespace {

/// Takes eight bytes at a time, since rank 0 of a large job checks megabytes a second.
Key checksum_of(std::string_view bytes) {
  ByteReader in{bytes};
  Key sum = bytes.size();
  while (in.rest.size() >= sizeof sum)
    sum = std::rotl((sum ^ in.take<Key>()) * 0x9E3779B97F4A7C15, 29);
  return key_of({}, in.rest, sum);
}

}  // namespace

std::string with_header(std::string_view magic, std::string_view body) {
  return std::move(
      ByteWriter().append(magic).put(wire_version).put(checksum_of(body)).append(body).bytes);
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
  if (checksum != checksum_of(reader.rest)) throw std::runtime_error("is cut short or damaged");
  return reader;
}

}  // namespace rankbar::detail
