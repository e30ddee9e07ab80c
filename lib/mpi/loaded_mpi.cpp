#include "mpi/loaded_mpi.hpp"

#include <dlfcn.h>

#include "rankbar/error.hpp"

namespace rankbar::detail {
namespace {

void* symbol_or_null(void* library, const char* name) {
  void* address = dlsym(library, name);
  dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps the error for each thread
  return address;
}

template <class Result>
Result symbol_of_mpi(void* library, const char* name) {
  void* address = symbol_or_null(library, name);
  if (address == nullptr) throw Error(std::string("rankbar needs MPI 3, and this lacks ") + name);
  return reinterpret_cast<Result>(address);
}

}  // namespace

void find_mpi_functions(MpiLibrary& mpi, void* library) {
#define RANKBAR_FIND(name) mpi.name = symbol_of_mpi<rankbar_mpi_function>(library, "MPI_" #name);
  RANKBAR_MPI_FUNCTIONS(RANKBAR_FIND)
#undef RANKBAR_FIND
}

// Programs have these values compiled in, so neither family can change them.
LoadedMpi::LoadedMpi() {
  if (symbol_or_null(RTLD_DEFAULT, "ompi_mpi_comm_self") != nullptr) {
    const auto handle = [](const char* name) {
      return symbol_of_mpi<MpiHandle>(RTLD_DEFAULT, name);
    };
    library_.comm_null = handle("ompi_mpi_comm_null");
    library_.comm_self = handle("ompi_mpi_comm_self");
    library_.byte = handle("ompi_mpi_byte");
    library_.int64 = handle("ompi_mpi_int64_t");
    library_.max = handle("ompi_mpi_op_max");
    library_.errors_return = handle("ompi_mpi_errors_return");
    library_.request_null = handle("ompi_request_null");
    library_.any_source = -1;
    comm_f2c_ = symbol_of_mpi<rankbar_mpi_function>(RTLD_DEFAULT, "MPI_Comm_f2c");
  } else if (symbol_or_null(RTLD_DEFAULT, "MPIR_Dup_fn") != nullptr) {  // MPICH's MPI_DUP_FN
    library_.comm_null = 0x04000000;
    library_.comm_self = 0x44000001;
    library_.byte = 0x4c00010d;
    library_.int64 = 0x4c00083a;
    library_.max = 0x58000001;
    library_.errors_return = 0x54000001;
    library_.request_null = 0x2c000000;
    library_.any_source = -2;
  } else {
    throw Error(
        "the program has loaded no MPI that derives from MPICH or Open MPI; for any other, compile "
        "rankbar's include/rankbar/fortran_join.c with its mpicc, and link that too");
  }
  library_.thread_serialized = 2;
  library_.thread_multiple = 3;
  find_mpi_functions(library_, RTLD_DEFAULT);
}

MpiHandle LoadedMpi::comm_of(int fortran_comm) const {
  if (mpi_ask(library_.Initialized) == 0 || mpi_ask(library_.Finalized) != 0)
    return library_.comm_null;
  if (comm_f2c_ == nullptr) return static_cast<MpiHandle>(fortran_comm);
  return reinterpret_cast<MpiHandle (*)(int)>(comm_f2c_)(fortran_comm);
}

}  // namespace rankbar::detail
