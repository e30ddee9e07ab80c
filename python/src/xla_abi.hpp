#pragma once

// The start of each structure of XLA's foreign function interface that a handler reads, so that the
// package builds without jaxlib. They only ever grow at the end; a test compares them with
// jaxlib's.

#include <cstddef>
#include <cstdint>

namespace rankbar::python::xla {

inline constexpr int major_version = 0;
inline constexpr int minor_version = 3;
inline constexpr int metadata_extension = 1;
inline constexpr int execute_stage = 3;
inline constexpr int int64_type = 5;

struct Version {
  std::size_t struct_size;
  void* extension_start;
  int major_version;
  int minor_version;
};

struct Metadata {
  std::size_t struct_size;
  Version api_version;
  std::uint32_t traits;
};

struct Extension {
  std::size_t struct_size;
  int type;
  Extension* next;
  Metadata* metadata;  // only in one of that type
};

struct Buffer {
  std::size_t struct_size;
  void* extension_start;
  int dtype;
  void* data;
};

struct CallFrame {
  std::size_t struct_size;
  Extension* extension_start;
  const void* api;
  void* ctx;
  int stage;
  struct {
    std::size_t struct_size;
    void* extension_start;
    std::int64_t size;
    int* types;
    Buffer** args;
  } args;
};

}  // namespace rankbar::python::xla
