#pragma once

// The start of each structure of XLA's foreign function interface that a handler reads, so that the
// package builds without jaxlib. They only ever grow at the end; a test compares them with
// jaxlib's.

#include <array>
#include <cstddef>
#include <cstdint>

namespace rankbar::python::xla {

inline constexpr int major_version = 0;
inline constexpr int minor_version = 1;  // older XLAs accept no other, and newer ones accept it too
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

struct Scalar {
  int dtype;
  void* value;
};

struct StreamRequest {
  std::size_t struct_size;
  void* extension_start;
  void* ctx;
  void* stream;
};

struct Api {
  std::size_t struct_size;
  void* extension_start;
  Version api_version;
  const void* internal_api;
  std::array<void (*)(), 4> unused_functions;
  void* (*get_stream)(StreamRequest*);  // returns an error, or null
};

struct Buffers {
  std::size_t struct_size;
  void* extension_start;
  std::int64_t size;
  int* types;
  Buffer** buffers;
};

struct CallFrame {
  std::size_t struct_size;
  Extension* extension_start;
  const Api* api;
  void* ctx;
  int stage;
  Buffers args;
  Buffers rets;
  struct {
    std::size_t struct_size;
    void* extension_start;
    std::int64_t size;
    int* types;
    void* names;
    Scalar** attrs;
  } attrs;
};

}  // namespace rankbar::python::xla
