// Compiles only if what xla_abi.hpp declares is laid out as in jaxlib's header.

#include <xla/ffi/api/c_api.h>

#include "xla_abi.hpp"

namespace rankbar::python::xla {

static_assert(major_version == XLA_FFI_API_MAJOR && minor_version <= XLA_FFI_API_MINOR);
static_assert(metadata_extension == XLA_FFI_Extension_Metadata);
static_assert(execute_stage == XLA_FFI_ExecutionStage_EXECUTE);
static_assert(int64_type == XLA_FFI_DataType_S64);

static_assert(sizeof(Version) == sizeof(XLA_FFI_Api_Version));
static_assert(offsetof(Version, minor_version) == offsetof(XLA_FFI_Api_Version, minor_version));
static_assert(offsetof(Metadata, api_version) == offsetof(XLA_FFI_Metadata, api_version));
static_assert(offsetof(Metadata, traits) == offsetof(XLA_FFI_Metadata, traits));
static_assert(offsetof(Extension, type) == offsetof(XLA_FFI_Extension_Base, type));
static_assert(offsetof(Extension, metadata) == offsetof(XLA_FFI_Metadata_Extension, metadata));
static_assert(offsetof(Buffer, dtype) == offsetof(XLA_FFI_Buffer, dtype));
static_assert(offsetof(Buffer, data) == offsetof(XLA_FFI_Buffer, data));
static_assert(offsetof(CallFrame, extension_start) == offsetof(XLA_FFI_CallFrame, extension_start));
static_assert(offsetof(CallFrame, stage) == offsetof(XLA_FFI_CallFrame, stage));
static_assert(offsetof(CallFrame, args.size) == offsetof(XLA_FFI_CallFrame, args.size));
static_assert(offsetof(CallFrame, args.buffers) == offsetof(XLA_FFI_CallFrame, args.args));
static_assert(offsetof(CallFrame, api) == offsetof(XLA_FFI_CallFrame, api));
static_assert(offsetof(CallFrame, ctx) == offsetof(XLA_FFI_CallFrame, ctx));
static_assert(offsetof(CallFrame, attrs.size) == offsetof(XLA_FFI_CallFrame, attrs.size));
static_assert(offsetof(CallFrame, attrs.attrs) == offsetof(XLA_FFI_CallFrame, attrs.attrs));
static_assert(offsetof(Scalar, value) == offsetof(XLA_FFI_Scalar, value));
static_assert(offsetof(Api, get_stream) == offsetof(XLA_FFI_Api, XLA_FFI_Stream_Get));
static_assert(sizeof(StreamRequest) == sizeof(XLA_FFI_Stream_Get_Args));
static_assert(offsetof(StreamRequest, ctx) == offsetof(XLA_FFI_Stream_Get_Args, ctx));
static_assert(offsetof(StreamRequest, stream) == offsetof(XLA_FFI_Stream_Get_Args, stream));

}  // namespace rankbar::python::xla
