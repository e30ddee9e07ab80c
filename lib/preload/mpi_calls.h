#pragma once

// The MPI calls that the sampling library wraps: all of MPI 4 that may wait for another rank, and
// those that start a transfer. Each row has the call's name, a number that is no less than that of
// its arguments, and what a return from it means:
//
//   COMPLETES     a communication has completed
//   COLLECTIVE    the same, and it needs a whole group of ranks
//   SETS_UP       nothing, though it needs a whole group of ranks too
//   OTHER         nothing; only its time counts
//   TESTS(n)      one has completed if the int that argument n points to is positive
//   PROBES        nothing has completed, so the rank is polling
//
// A call of MPI 3 may also have a twin in MPI 4 for large counts, whose name ends in "_c".

#define RANKBAR_MPI_3_CALLS(ROW)                  \
  ROW(Send, 6, COMPLETES)                         \
  ROW(Ssend, 6, COMPLETES)                        \
  ROW(Bsend, 6, COMPLETES)                        \
  ROW(Rsend, 6, COMPLETES)                        \
  ROW(Recv, 8, COMPLETES)                         \
  ROW(Mrecv, 6, COMPLETES)                        \
  ROW(Sendrecv, 12, COMPLETES)                    \
  ROW(Sendrecv_replace, 10, COMPLETES)            \
  ROW(Buffer_detach, 6, COMPLETES)                \
  ROW(Isend, 8, OTHER)                            \
  ROW(Issend, 8, OTHER)                           \
  ROW(Irecv, 8, OTHER)                            \
  ROW(Start, 6, OTHER)                            \
  ROW(Startall, 6, OTHER)                         \
  ROW(Probe, 6, OTHER)                            \
  ROW(Mprobe, 6, OTHER)                           \
  ROW(Iprobe, 6, PROBES)                          \
  ROW(Improbe, 6, PROBES)                         \
  ROW(Wait, 6, COMPLETES)                         \
  ROW(Waitall, 6, COMPLETES)                      \
  ROW(Waitany, 6, COMPLETES)                      \
  ROW(Waitsome, 6, COMPLETES)                     \
  ROW(Test, 6, TESTS(2))                          \
  ROW(Testall, 6, TESTS(3))                       \
  ROW(Testany, 6, TESTS(4))                       \
  ROW(Testsome, 6, TESTS(3))                      \
  ROW(Request_get_status, 6, TESTS(2))            \
  ROW(Barrier, 6, COLLECTIVE)                     \
  ROW(Bcast, 6, COLLECTIVE)                       \
  ROW(Reduce, 8, COLLECTIVE)                      \
  ROW(Allreduce, 6, COLLECTIVE)                   \
  ROW(Reduce_scatter, 6, COLLECTIVE)              \
  ROW(Reduce_scatter_block, 6, COLLECTIVE)        \
  ROW(Scan, 6, COLLECTIVE)                        \
  ROW(Exscan, 6, COLLECTIVE)                      \
  ROW(Gather, 8, COLLECTIVE)                      \
  ROW(Gatherv, 10, COLLECTIVE)                    \
  ROW(Scatter, 8, COLLECTIVE)                     \
  ROW(Scatterv, 10, COLLECTIVE)                   \
  ROW(Allgather, 8, COLLECTIVE)                   \
  ROW(Allgatherv, 8, COLLECTIVE)                  \
  ROW(Alltoall, 8, COLLECTIVE)                    \
  ROW(Alltoallv, 10, COLLECTIVE)                  \
  ROW(Alltoallw, 10, COLLECTIVE)                  \
  ROW(Neighbor_allgather, 8, COLLECTIVE)          \
  ROW(Neighbor_allgatherv, 8, COLLECTIVE)         \
  ROW(Neighbor_alltoall, 8, COLLECTIVE)           \
  ROW(Neighbor_alltoallv, 10, COLLECTIVE)         \
  ROW(Neighbor_alltoallw, 10, COLLECTIVE)         \
  ROW(Comm_dup, 6, COLLECTIVE)                    \
  ROW(Comm_split, 6, COLLECTIVE)                  \
  ROW(Comm_create, 6, COLLECTIVE)                 \
  ROW(Cart_create, 6, COLLECTIVE)                 \
  ROW(Cart_sub, 6, COLLECTIVE)                    \
  ROW(Graph_create, 6, COLLECTIVE)                \
  ROW(Dist_graph_create, 10, COLLECTIVE)          \
  ROW(Dist_graph_create_adjacent, 10, COLLECTIVE) \
  ROW(Comm_dup_with_info, 6, COLLECTIVE)          \
  ROW(Comm_split_type, 6, COLLECTIVE)             \
  ROW(Comm_create_group, 6, COLLECTIVE)           \
  ROW(Comm_free, 6, OTHER)                        \
  ROW(Comm_disconnect, 6, COLLECTIVE)             \
  ROW(Comm_set_info, 6, COLLECTIVE)               \
  ROW(Comm_accept, 6, COLLECTIVE)                 \
  ROW(Comm_connect, 6, COLLECTIVE)                \
  ROW(Comm_join, 6, COLLECTIVE)                   \
  ROW(Comm_spawn, 8, COLLECTIVE)                  \
  ROW(Comm_spawn_multiple, 10, COLLECTIVE)        \
  ROW(Intercomm_create, 6, COLLECTIVE)            \
  ROW(Intercomm_merge, 6, COLLECTIVE)             \
  ROW(Win_create, 6, COLLECTIVE)                  \
  ROW(Win_allocate, 6, COLLECTIVE)                \
  ROW(Win_allocate_shared, 6, COLLECTIVE)         \
  ROW(Win_create_dynamic, 6, COLLECTIVE)          \
  ROW(Win_set_info, 6, COLLECTIVE)                \
  ROW(Win_free, 6, COLLECTIVE)                    \
  ROW(Win_fence, 6, COLLECTIVE)                   \
  ROW(Win_complete, 6, COMPLETES)                 \
  ROW(Win_wait, 6, COMPLETES)                     \
  ROW(Win_test, 6, TESTS(2))                      \
  ROW(Win_lock, 6, OTHER)                         \
  ROW(Win_lock_all, 6, OTHER)                     \
  ROW(Win_start, 6, OTHER)                        \
  ROW(Win_unlock, 6, COMPLETES)                   \
  ROW(Win_unlock_all, 6, COMPLETES)               \
  ROW(Win_flush, 6, COMPLETES)                    \
  ROW(Win_flush_all, 6, COMPLETES)                \
  ROW(Win_flush_local, 6, COMPLETES)              \
  ROW(Win_flush_local_all, 6, COMPLETES)          \
  ROW(File_open, 6, COLLECTIVE)                   \
  ROW(File_close, 6, COLLECTIVE)                  \
  ROW(File_sync, 6, COLLECTIVE)                   \
  ROW(File_set_size, 6, COLLECTIVE)               \
  ROW(File_preallocate, 6, COLLECTIVE)            \
  ROW(File_set_info, 6, COLLECTIVE)               \
  ROW(File_set_view, 6, COLLECTIVE)               \
  ROW(File_set_atomicity, 6, COLLECTIVE)          \
  ROW(File_seek_shared, 6, COLLECTIVE)            \
  ROW(File_read, 6, COMPLETES)                    \
  ROW(File_read_all, 6, COLLECTIVE)               \
  ROW(File_read_at, 6, COMPLETES)                 \
  ROW(File_read_at_all, 6, COLLECTIVE)            \
  ROW(File_write, 6, COMPLETES)                   \
  ROW(File_write_all, 6, COLLECTIVE)              \
  ROW(File_write_at, 6, COMPLETES)                \
  ROW(File_write_at_all, 6, COLLECTIVE)           \
  ROW(File_read_shared, 6, COMPLETES)             \
  ROW(File_write_shared, 6, COMPLETES)            \
  ROW(File_read_ordered, 6, COLLECTIVE)           \
  ROW(File_read_ordered_begin, 6, COLLECTIVE)     \
  ROW(File_read_ordered_end, 6, COLLECTIVE)       \
  ROW(File_read_all_begin, 6, COLLECTIVE)         \
  ROW(File_read_all_end, 6, COLLECTIVE)           \
  ROW(File_read_at_all_begin, 6, COLLECTIVE)      \
  ROW(File_read_at_all_end, 6, COLLECTIVE)        \
  ROW(File_write_ordered, 6, COLLECTIVE)          \
  ROW(File_write_ordered_begin, 6, COLLECTIVE)    \
  ROW(File_write_ordered_end, 6, COLLECTIVE)      \
  ROW(File_write_all_begin, 6, COLLECTIVE)        \
  ROW(File_write_all_end, 6, COLLECTIVE)          \
  ROW(File_write_at_all_begin, 6, COLLECTIVE)     \
  ROW(File_write_at_all_end, 6, COLLECTIVE)       \
  ROW(Finalize, 6, SETS_UP)                       \
  ROW(Init, 6, SETS_UP)                           \
  ROW(Init_thread, 6, SETS_UP)

#define RANKBAR_MPI_4_CALLS(ROW)                   \
  ROW(Session_init, 6, SETS_UP)                    \
  ROW(Session_finalize, 6, SETS_UP)                \
  ROW(Comm_create_from_group, 6, COLLECTIVE)       \
  ROW(Intercomm_create_from_groups, 8, COLLECTIVE) \
  ROW(Parrived, 6, TESTS(3))

#define RANKBAR_MPI_CALLS(ROW) RANKBAR_MPI_3_CALLS(ROW) RANKBAR_MPI_4_CALLS(ROW)
