#include "api/join.hpp"

#include <mutex>

#include "mpi/mpi_transport.hpp"
#include "preload/sampling_library.hpp"
#include "rankbar/detail/mpi_join.hpp"
#include "rankbar/error.hpp"

namespace rankbar::detail {
namespace {

void require_usable(const MpiLibrary& mpi, MpiHandle comm) {
  if (mpi_ask(mpi.Initialized) == 0) throw Error("rankbar::mpi::join was called before MPI_Init");
  if (mpi_ask(mpi.Finalized) != 0) throw Error("rankbar::mpi::join was called after MPI_Finalize");
  if (comm == mpi.comm_null) throw Error("rankbar::mpi::join was given MPI_COMM_NULL");
  if (mpi_ask(mpi.Comm_test_inter, comm) != 0) {
    throw Error("rankbar::mpi::join was given an intercommunicator; use MPI_Intercomm_merge first");
  }
  if (mpi_ask(mpi.Query_thread) < mpi.thread_serialized && mpi_ask(mpi.Is_thread_main) == 0) {
    throw Error("rankbar::mpi::join must be called on MPI's main thread at this thread level");
  }
}

/// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while MPI still works.
void close_inside_finalize(const MpiLibrary& mpi) {
  const auto never_copy = [](MpiHandle /*comm*/, int /*key*/, void* /*state*/, void* /*in*/,
                             void* /*out*/, int* is_copied) {
    *is_copied = 0;
    return mpi_success;
  };
  const auto close = [](MpiHandle /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
    close_open_jobs();
    return mpi_success;
  };
  int key = 0;
  void* const nothing = nullptr;
  mpi_call(mpi.Comm_create_keyval, +never_copy, +close, &key, nothing);
  mpi_call(mpi.Comm_set_attr, mpi.comm_self, key, nothing);
  mpi_call(mpi.Comm_free_keyval, &key);
}

}  // namespace

Job join_mpi(const MpiLibrary& mpi, MpiHandle comm, const Settings& settings) {
  require_usable(mpi, comm);
  // Before the handshake, whose calls `rankbar run` would otherwise show as the program's progress.
  announce_own_job();
  static std::once_flag hooked;
  std::call_once(hooked, close_inside_finalize, mpi);
  try {
    return join(make_mpi_transport(mpi, comm), settings);
  } catch (const std::runtime_error& error) {
    throw Error(std::string("rankbar::mpi::join: ") + error.what());
  }
}

}  // namespace rankbar::detail
