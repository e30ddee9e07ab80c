#pragma once

// As much of MPI as lib/mpi uses, bound at run time to the library that mpi4py has loaded. A handle
// is an int in MPICH and a pointer in Open MPI; on little-endian machines a zeroed word serves as
// either. These are C++ functions, so they never interpose the library's symbols.

#include <dlfcn.h>

#include <array>
#include <bit>
#include <cstdint>

static_assert(std::endian::native == std::endian::little);

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
using MPI_Comm = std::uintptr_t;
using MPI_Datatype = std::uintptr_t;
using MPI_Op = std::uintptr_t;
using MPI_Request = std::uintptr_t;
using MPI_Message = std::uintptr_t;
using MPI_Errhandler = std::uintptr_t;
using MPI_Status = std::array<std::uint64_t, 16>;
using MPI_User_function = void(void*, void*, int*, MPI_Datatype*);
using MPI_Copy_function = int(MPI_Comm, int, void*, void*, void*, int*);
using MPI_Delete_function = int(MPI_Comm, int, void*, void*);

inline constexpr int MPI_SUCCESS = 0;
inline constexpr int MPI_MAX_ERROR_STRING = 4096;  // more than any library's

// Set once, under the GIL, before any call below.
inline std::uintptr_t MPI_COMM_NULL, MPI_COMM_SELF, MPI_BYTE, MPI_INT64_T, MPI_MAX,
    MPI_REQUEST_NULL, MPI_MESSAGE_NULL, MPI_ERRORS_RETURN;
inline int MPI_ANY_SOURCE, MPI_KEYVAL_INVALID, MPI_THREAD_SINGLE, MPI_THREAD_SERIALIZED,
    MPI_THREAD_MULTIPLE;
inline void* mpi_library;

// MPI_STATUS_IGNORE differs between libraries, and mpi4py does not expose its value.
inline thread_local MPI_Status ignored_status;
#define MPI_STATUS_IGNORE (&ignored_status)

inline int MPI_COMM_NULL_COPY_FN(MPI_Comm /*comm*/, int /*key*/, void* /*state*/, void* /*in*/,
                                 void* /*out*/, int* copied) {
  *copied = 0;
  return MPI_SUCCESS;
}

// A function that the library lacks returns an error code.
#define RANKBAR_MPI_FUNCTION(name, parameters, arguments)                                      \
  inline int name parameters {                                                                 \
    static const auto function = reinterpret_cast<decltype(&name)>(dlsym(mpi_library, #name)); \
    return function == nullptr ? MPI_SUCCESS + 1 : function arguments;                         \
  }

// clang-format off
RANKBAR_MPI_FUNCTION(MPI_Initialized, (int* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Finalized, (int* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Query_thread, (int* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Is_thread_main, (int* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Error_string, (int a, char* b, int* c), (a, b, c))
RANKBAR_MPI_FUNCTION(MPI_Comm_test_inter, (MPI_Comm a, int* b), (a, b))
RANKBAR_MPI_FUNCTION(MPI_Comm_rank, (MPI_Comm a, int* b), (a, b))
RANKBAR_MPI_FUNCTION(MPI_Comm_size, (MPI_Comm a, int* b), (a, b))
RANKBAR_MPI_FUNCTION(MPI_Comm_dup, (MPI_Comm a, MPI_Comm* b), (a, b))
RANKBAR_MPI_FUNCTION(MPI_Comm_free, (MPI_Comm* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Comm_set_errhandler, (MPI_Comm a, MPI_Errhandler b), (a, b))
RANKBAR_MPI_FUNCTION(MPI_Comm_set_name, (MPI_Comm a, const char* b), (a, b))
RANKBAR_MPI_FUNCTION(MPI_Comm_create_keyval,
    (MPI_Copy_function* a, MPI_Delete_function* b, int* c, void* d), (a, b, c, d))
RANKBAR_MPI_FUNCTION(MPI_Comm_set_attr, (MPI_Comm a, int b, void* c), (a, b, c))
RANKBAR_MPI_FUNCTION(MPI_Comm_free_keyval, (int* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Type_contiguous, (int a, MPI_Datatype b, MPI_Datatype* c), (a, b, c))
RANKBAR_MPI_FUNCTION(MPI_Type_commit, (MPI_Datatype* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Type_free, (MPI_Datatype* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Op_create, (MPI_User_function* a, int b, MPI_Op* c), (a, b, c))
RANKBAR_MPI_FUNCTION(MPI_Op_free, (MPI_Op* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Test, (MPI_Request* a, int* b, MPI_Status* c), (a, b, c))
RANKBAR_MPI_FUNCTION(MPI_Request_free, (MPI_Request* a), (a))
RANKBAR_MPI_FUNCTION(MPI_Bcast,
    (void* a, int b, MPI_Datatype c, int d, MPI_Comm e), (a, b, c, d, e))
RANKBAR_MPI_FUNCTION(MPI_Gather,
    (const void* a, int b, MPI_Datatype c, void* d, int e, MPI_Datatype f, int g, MPI_Comm h),
    (a, b, c, d, e, f, g, h))
RANKBAR_MPI_FUNCTION(MPI_Allreduce,
    (const void* a, void* b, int c, MPI_Datatype d, MPI_Op e, MPI_Comm f), (a, b, c, d, e, f))
RANKBAR_MPI_FUNCTION(MPI_Iallreduce,
    (const void* a, void* b, int c, MPI_Datatype d, MPI_Op e, MPI_Comm f, MPI_Request* g),
    (a, b, c, d, e, f, g))
RANKBAR_MPI_FUNCTION(MPI_Isend,
    (const void* a, int b, MPI_Datatype c, int d, int e, MPI_Comm f, MPI_Request* g),
    (a, b, c, d, e, f, g))
RANKBAR_MPI_FUNCTION(MPI_Mrecv, (void* a, int b, MPI_Datatype c, MPI_Message* d, MPI_Status* e), (a, b, c, d, e))
RANKBAR_MPI_FUNCTION(MPI_Improbe,
    (int a, int b, MPI_Comm c, int* d, MPI_Message* e, MPI_Status* f), (a, b, c, d, e, f))
// clang-format on
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)
