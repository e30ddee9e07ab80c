#ifndef RANKBAR_DETAIL_MPI_LIBRARY_H
#define RANKBAR_DETAIL_MPI_LIBRARY_H

// What rankbar needs of the program's MPI. The library is built without any: <rankbar/mpi.h> fills
// this in where the program is compiled. It is not for direct use, and may change in any release.

#include <stdint.h>

#include "rankbar/rankbar.h"

/// The functions that rankbar calls, without their "MPI_".
// clang-format off
#define RANKBAR_MPI_FUNCTIONS(X)                                                              \
  X(Initialized) X(Finalized) X(Query_thread) X(Is_thread_main) X(Error_string)               \
  X(Comm_test_inter) X(Comm_rank) X(Comm_size) X(Comm_dup) X(Comm_free) X(Comm_set_name)      \
  X(Comm_set_errhandler) X(Comm_create_keyval) X(Comm_set_attr) X(Comm_free_keyval)           \
  X(Type_contiguous) X(Type_commit) X(Type_free) X(Op_create) X(Op_free)                      \
  X(Bcast) X(Gather) X(Allreduce) X(Iallreduce) X(Test) X(Request_free)                       \
  X(Isend) X(Improbe) X(Mrecv)
// clang-format on

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using,modernize-redundant-void-arg,readability-identifier-naming)

/// An int in MPICH and a pointer in Open MPI. On little-endian Linux either is passed as a word.
typedef uintptr_t rankbar_mpi_handle;
typedef void (*rankbar_mpi_function)(void);

typedef struct rankbar_mpi_library {
  rankbar_mpi_handle comm_null, comm_self, byte, int64, max, errors_return, request_null;
  int any_source, thread_serialized, thread_multiple;
#define RANKBAR_MPI_MEMBER(name) rankbar_mpi_function name;
  RANKBAR_MPI_FUNCTIONS(RANKBAR_MPI_MEMBER)
#undef RANKBAR_MPI_MEMBER
} rankbar_mpi_library;

// NOLINTEND(modernize-use-using,modernize-redundant-void-arg,readability-identifier-naming)

RANKBAR_API int rankbar_mpi_join_with(const rankbar_mpi_library* mpi, rankbar_mpi_handle comm,
                                      const rankbar_settings* settings, rankbar_job** job);

#ifdef __cplusplus
}
#endif

#endif
