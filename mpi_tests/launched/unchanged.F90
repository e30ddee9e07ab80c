! An MPI program that knows nothing of rankbar. MODULE is mpi or mpi_f08.
program unchanged
  use MODULE
  implicit none
  integer :: step, total, error

  call MPI_Init(error)
  do step = 1, 200
    call MPI_Allreduce(step, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  if (total /= 400) error stop
  call MPI_Finalize(error)
end program
