#include "api/join.hpp"

#include <mutex>

#include "mpi/mpi_transport.hpp"
#include "preload/sampling_library.hpp"
#include "rankbar/mpi.hpp"

namespace rankbar::mpi {
namespace {

void require_usable(MPI_Comm comm) {
  int flag = 0;
  MPI_Initialized(&flag);
  if (flag == 0) throw Error("rankbar::mpi::join was called before MPI_Init");
  MPI_Finalized(&flag);
  if (flag != 0) throw Error("rankbar::mpi::join was called after MPI_Finalize");
  if (comm == MPI_COMM_NULL) throw Error("rankbar::mpi::join was given MPI_COMM_NULL");
  MPI_Comm_test_inter(comm, &flag);
  if (flag != 0) {
    throw Error("rankbar::mpi::join was given an intercommunicator; use MPI_Intercomm_merge first");
  }
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&flag);
  if (level < MPI_THREAD_SERIALIZED && flag == 0) {
    throw Error("rankbar::mpi::join must be called on MPI's main thread at this thread level");
  }
}

/// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF, while MPI still works.
void close_inside_finalize() {
  const auto close = [](MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*state*/) {
    detail::close_open_jobs();
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, close, &key, nullptr);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
  MPI_Comm_free_keyval(&key);
}

}  // namespace

Job join(MPI_Comm comm, const Settings& settings) {
  require_usable(comm);
  // Before the handshake, whose calls `rankbar run` would otherwise show as the program's progress.
  detail::announce_own_job();
  static std::once_flag hooked;
  std::call_once(hooked, close_inside_finalize);
  try {
    return detail::join(detail::make_mpi_transport(comm), settings);
  } catch (const std::runtime_error& error) {
    throw Error(std::string("rankbar::mpi::join: ") + error.what());
  }
}

}  // namespace rankbar::mpi
