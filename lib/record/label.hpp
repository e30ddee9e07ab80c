#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace rankbar::detail {

/// Stands for a name in a Record. The same on every rank; never zero.
using Key = std::uint64_t;

enum class NameKind : std::uint8_t { bar, unit, counter, gauge, phase, error };

struct Label {
  NameKind kind = NameKind::bar;
  Key bar = 0;  // the bar that a counter or gauge belongs to
  std::string text;
};

using Labels = std::unordered_map<Key, Label>;

/// 64-bit FNV-1a, with a last mix so that the low bits can pick a bucket.
constexpr Key key_of(NameKind kind, std::string_view text, Key bar = 0) {
  constexpr Key prime = 0x100000001B3;
  Key hash = (0xCBF29CE484222325 ^ bar) * prime;
  hash = (hash ^ static_cast<Key>(kind)) * prime;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * prime;
  hash ^= hash >> 32;
  return hash == 0 ? 1 : hash;
}

// The phases that every job has.
inline constexpr std::string_view no_phase_name;
inline constexpr std::string_view fetch_phase_name = "fetch";
inline constexpr std::string_view body_phase_name = "loop body";
inline constexpr Key no_phase_key = key_of(NameKind::phase, no_phase_name);
inline constexpr Key fetch_key = key_of(NameKind::phase, fetch_phase_name);
inline constexpr Key body_key = key_of(NameKind::phase, body_phase_name);

// The unit of the bar that `rankbar run` shows for a program that prints no progress.
inline constexpr std::string_view mpi_calls_unit = "MPI calls";
inline constexpr Key mpi_calls_key = key_of(NameKind::unit, mpi_calls_unit);

}  // namespace rankbar::detail
