#pragma once

#include <string>  // for the standard library's own macros

/// Marks a struct that holds standard strings or containers. A program built with another standard
/// library ABI than rankbar's fails to link, and the linker's message quotes this tag.
#if defined(_LIBCPP_VERSION)
#define RANKBAR_STD_ABI __attribute__((abi_tag("needs_rankbar_built_with_libcxx")))
#elif defined(_GLIBCXX_DEBUG) && !_GLIBCXX_USE_CXX11_ABI
#define RANKBAR_STD_ABI \
  __attribute__((abi_tag("needs_rankbar_built_with_GLIBCXX_DEBUG_and_GLIBCXX_USE_CXX11_ABI_0")))
#elif defined(_GLIBCXX_DEBUG)
#define RANKBAR_STD_ABI __attribute__((abi_tag("needs_rankbar_built_with_GLIBCXX_DEBUG")))
#elif !_GLIBCXX_USE_CXX11_ABI
#define RANKBAR_STD_ABI __attribute__((abi_tag("needs_rankbar_built_with_GLIBCXX_USE_CXX11_ABI_0")))
#else
#define RANKBAR_STD_ABI
#endif
