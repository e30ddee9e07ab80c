#pragma once

#include "api/device.hpp"
#include "rankbar/cuda.hpp"

/// All that the package's CUDA library exports. It is loaded only when asked for, and is handed the
/// one function that it needs from the module.
extern "C" RANKBAR_API void rankbar_python_cuda_add(decltype(&rankbar::detail::add_on_device) core,
                                                    const rankbar::Bar& bar, std::int64_t n,
                                                    CUstream_st* stream) noexcept;
