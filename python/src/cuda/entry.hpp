#pragma once

#include "cuda/add.hpp"

/// All that the package's CUDA library exports. It is loaded only when asked for, and is handed the
/// one function that it needs from the module.
extern "C" RANKBAR_API void rankbar_python_cuda_add(decltype(&rankbar::detail::add_on_device) core,
                                                    rankbar::detail::Pass* pass,
                                                    const rankbar::detail::DeviceAmount& amount,
                                                    CUstream_st* stream) noexcept;
