#pragma once

// The registers that unwinding needs, by their numbers in DWARF.

#include <array>
#include <cstddef>
#include <cstdint>

namespace rankbar::detail::registers {

#if defined(__x86_64__)
#define RANKBAR_CAN_UNWIND
inline constexpr std::size_t frame_pointer = 6;
inline constexpr std::size_t stack_pointer = 7;
inline constexpr std::size_t return_address = 16;
inline constexpr std::size_t program_counter = 16;
#else
#ifdef __aarch64__
#define RANKBAR_CAN_UNWIND
#endif
inline constexpr std::size_t frame_pointer = 29;
inline constexpr std::size_t return_address = 30;
inline constexpr std::size_t stack_pointer = 31;
inline constexpr std::size_t program_counter = 32;
#endif

using Values = std::array<std::uint64_t, program_counter + 1>;

}  // namespace rankbar::detail::registers
