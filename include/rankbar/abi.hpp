#pragma once

// ABI tags, so that a C++ program fails to link to a rankbar with other layouts of public structs.

#include <string>  // for the standard library's own macros

/// Opens the namespace of the types that can grow. Its version is part of every symbol that takes
/// or returns one of them, and rises in each release that changes their layout.
#define RANKBAR_VERSIONED inline namespace v2 __attribute__((abi_tag))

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
