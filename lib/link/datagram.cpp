#include "link/datagram.hpp"

#include <sodium/crypto_shorthash_siphash24.h>
#include <sodium/crypto_verify_16.h>

#include "record/bytes.hpp"

namespace rankbar::detail {
namespace {

static_assert(std::has_unique_object_representations_v<Datagram::Header>, "it has no padding");

const unsigned char* unsigned_bytes(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// SipHash needs no sodium_init(), which is where libsodium may abort.
std::array<unsigned char, hash_bytes> keyed_hash(std::string_view bytes, const LinkKey& key) {
  std::array<unsigned char, hash_bytes> hash{};
  crypto_shorthash_siphashx24(hash.data(), unsigned_bytes(bytes), bytes.size(), key.data());
  return hash;
}

}  // namespace

std::string sign(const Datagram& datagram, const LinkKey& key) {
  ByteWriter out;
  out.put(datagram.header).append(datagram.piece);
  return std::move(out.put(keyed_hash(out.bytes, key)).bytes);
}

std::optional<Datagram> verify(std::string_view bytes, const LinkKey& key) {
  if (bytes.size() < sizeof(Datagram::Header) + hash_bytes) return std::nullopt;
  ByteReader in{bytes.substr(0, bytes.size() - hash_bytes)};
  const unsigned char* given = unsigned_bytes(bytes.substr(in.rest.size()));
  if (crypto_verify_16(keyed_hash(in.rest, key).data(), given) != 0) return std::nullopt;
  const auto header = in.take<Datagram::Header>();
  const bool is_well_formed = static_cast<std::size_t>(header.topic) < topic_count &&
                              header.message_size <= longest_message &&
                              header.piece.offset + in.rest.size() <= header.message_size;
  return is_well_formed ? std::optional(Datagram{header, in.rest}) : std::nullopt;
}

}  // namespace rankbar::detail
