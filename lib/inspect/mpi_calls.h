#pragma once

// The MPI calls that the sampling library wraps. `is_collective` in calls.hpp relies on their
// order. Each row has the call's name, a number that is no less than that of its arguments, and
// what a return from it means:
//
//   COMPLETES     a communication has completed
//   OTHER         nothing; only its time counts
//   TESTS(n)      one has completed if the int that argument n points to is positive
//   PROBES        nothing has completed, so the rank is polling
#define RANKBAR_MPI_CALLS(ROW)            \
  ROW(Send, 6, COMPLETES)                 \
  ROW(Ssend, 6, COMPLETES)                \
  ROW(Bsend, 6, COMPLETES)                \
  ROW(Rsend, 6, COMPLETES)                \
  ROW(Recv, 8, COMPLETES)                 \
  ROW(Mrecv, 6, COMPLETES)                \
  ROW(Sendrecv, 12, COMPLETES)            \
  ROW(Sendrecv_replace, 10, COMPLETES)    \
  ROW(Isend, 8, OTHER)                    \
  ROW(Issend, 8, OTHER)                   \
  ROW(Irecv, 8, OTHER)                    \
  ROW(Start, 6, OTHER)                    \
  ROW(Startall, 6, OTHER)                 \
  ROW(Probe, 6, OTHER)                    \
  ROW(Mprobe, 6, OTHER)                   \
  ROW(Iprobe, 6, PROBES)                  \
  ROW(Improbe, 6, PROBES)                 \
  ROW(Wait, 6, COMPLETES)                 \
  ROW(Waitall, 6, COMPLETES)              \
  ROW(Waitany, 6, COMPLETES)              \
  ROW(Waitsome, 6, COMPLETES)             \
  ROW(Test, 6, TESTS(2))                  \
  ROW(Testall, 6, TESTS(3))               \
  ROW(Testany, 6, TESTS(4))               \
  ROW(Testsome, 6, TESTS(3))              \
  ROW(Barrier, 6, COMPLETES)              \
  ROW(Bcast, 6, COMPLETES)                \
  ROW(Reduce, 8, COMPLETES)               \
  ROW(Allreduce, 6, COMPLETES)            \
  ROW(Reduce_scatter, 6, COMPLETES)       \
  ROW(Reduce_scatter_block, 6, COMPLETES) \
  ROW(Scan, 6, COMPLETES)                 \
  ROW(Exscan, 6, COMPLETES)               \
  ROW(Gather, 8, COMPLETES)               \
  ROW(Gatherv, 10, COMPLETES)             \
  ROW(Scatter, 8, COMPLETES)              \
  ROW(Scatterv, 10, COMPLETES)            \
  ROW(Allgather, 8, COMPLETES)            \
  ROW(Allgatherv, 8, COMPLETES)           \
  ROW(Alltoall, 8, COMPLETES)             \
  ROW(Alltoallv, 10, COMPLETES)           \
  ROW(Alltoallw, 10, COMPLETES)           \
  ROW(Neighbor_allgather, 8, COMPLETES)   \
  ROW(Neighbor_allgatherv, 8, COMPLETES)  \
  ROW(Neighbor_alltoall, 8, COMPLETES)    \
  ROW(Neighbor_alltoallv, 10, COMPLETES)  \
  ROW(Neighbor_alltoallw, 10, COMPLETES)  \
  ROW(Comm_dup, 6, COMPLETES)             \
  ROW(Comm_split, 6, COMPLETES)           \
  ROW(Comm_create, 6, COMPLETES)          \
  ROW(Cart_create, 6, COMPLETES)          \
  ROW(Win_create, 6, COMPLETES)           \
  ROW(Win_allocate, 6, COMPLETES)         \
  ROW(Win_free, 6, COMPLETES)             \
  ROW(Win_fence, 6, COMPLETES)            \
  ROW(Win_complete, 6, COMPLETES)         \
  ROW(Win_wait, 6, COMPLETES)             \
  ROW(Win_test, 6, TESTS(2))              \
  ROW(Win_lock, 6, OTHER)                 \
  ROW(Win_unlock, 6, COMPLETES)           \
  ROW(Win_unlock_all, 6, COMPLETES)       \
  ROW(Win_flush, 6, COMPLETES)            \
  ROW(Win_flush_all, 6, COMPLETES)        \
  ROW(File_open, 6, COMPLETES)            \
  ROW(File_close, 6, COMPLETES)           \
  ROW(File_sync, 6, COMPLETES)            \
  ROW(File_read, 6, COMPLETES)            \
  ROW(File_read_all, 6, COMPLETES)        \
  ROW(File_read_at, 6, COMPLETES)         \
  ROW(File_read_at_all, 6, COMPLETES)     \
  ROW(File_write, 6, COMPLETES)           \
  ROW(File_write_all, 6, COMPLETES)       \
  ROW(File_write_at, 6, COMPLETES)        \
  ROW(File_write_at_all, 6, COMPLETES)    \
  ROW(Finalize, 6, OTHER)
