#include "api/bindings/c_join.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "rankbar/mpi.h"
#include "rankbar/mpi.hpp"

namespace rankbar::detail::c {
namespace {

/// A C++ program with another MPI than ours fails to link, since MPI_Comm is part of the symbol. A
/// C or Fortran one links, and would crash on the first handle.
void require_our_mpi() {
  std::array<char, std::max(MPI_MAX_LIBRARY_VERSION_STRING, 8192)> text{};  // MPICH writes 8192
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  [[maybe_unused]] const std::string_view running = text.data();
#if defined(OPEN_MPI)
  if (running.starts_with("MPICH") || running.starts_with("Intel(R) MPI")) {
    throw Error(
        "this rankbar was built for Open MPI, and the program uses MPICH or its like; "
        "build rankbar with the program's MPI");
  }
#elif defined(MPICH_VERSION)
  if (running.starts_with("Open MPI")) {
    throw Error(
        "this rankbar was built for MPICH, and the program uses Open MPI; "
        "build rankbar with the program's MPI");
  }
#endif
}

bool mpi_is_running() {
  int begun = 0;
  int ended = 0;
  MPI_Initialized(&begun);
  MPI_Finalized(&ended);
  return begun != 0 && ended == 0;
}

/// `comm` gives the communicator, once it is safe to look at one.
template <class GetComm>
class OverMpi final : public Joiner {
 public:
  explicit OverMpi(GetComm comm) : comm_(comm) {}

  Job join(const Settings& settings) const override {
    require_our_mpi();
    try {
      return mpi::join(mpi_is_running() ? comm_() : MPI_COMM_NULL, settings);
    } catch (const Error& error) {
      constexpr std::string_view cpp_name = "rankbar::mpi::join";
      const std::string_view text = error.what();
      if (!text.starts_with(cpp_name)) throw;
      throw Error(std::string(text.substr(text.find_first_not_of(": ", cpp_name.size()))));
    }
  }

 private:
  GetComm comm_;
};

}  // namespace
}  // namespace rankbar::detail::c

namespace c = rankbar::detail::c;

int rankbar_mpi_join(MPI_Comm comm, const rankbar_settings* settings, rankbar_job** job) {
  return c::make_job(__func__, c::OverMpi([=] { return comm; }), settings, job);
}

int rankbar_mpi_join_fortran(MPI_Fint comm, const rankbar_settings* settings, rankbar_job** job) {
  return c::make_job("rankbar_mpi_join", c::OverMpi([=] { return MPI_Comm_f2c(comm); }), settings,
                     job);
}
