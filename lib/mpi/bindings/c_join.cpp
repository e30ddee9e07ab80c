#include "api/bindings/c_join.hpp"

#include <string>
#include <string_view>

#include "rankbar/detail/mpi_join.hpp"
#include "rankbar/error.hpp"

namespace rankbar::detail::c {
namespace {

class OverMpi final : public Joiner {
 public:
  OverMpi(const rankbar_mpi_library& mpi, rankbar_mpi_handle comm) : mpi_(mpi), comm_(comm) {}

  Job join(const Settings& settings) const override {
    try {
      return join_mpi(mpi_, comm_, settings);
    } catch (const Error& error) {
      constexpr std::string_view cpp_name = "rankbar::mpi::join";
      const std::string_view text = error.what();
      if (!text.starts_with(cpp_name)) throw;
      throw Error(std::string(text.substr(text.find_first_not_of(": ", cpp_name.size()))));
    }
  }

 private:
  const rankbar_mpi_library& mpi_;
  rankbar_mpi_handle comm_;
};

}  // namespace
}  // namespace rankbar::detail::c

int rankbar_mpi_join_with(const rankbar_mpi_library* mpi, rankbar_mpi_handle comm,
                          const rankbar_settings* settings, rankbar_job** job) {
  namespace c = rankbar::detail::c;
  return c::make_job("rankbar_mpi_join", c::OverMpi(*mpi, comm), settings, job);
}
