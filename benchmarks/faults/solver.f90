! Knows nothing of rankbar. Only rank 0 prints.
program solver
  use mpi
  implicit none
  interface
    subroutine do_local_work() bind(c)
    end subroutine
  end interface
  integer :: step, total, rank, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do step = 1, 1000000
    call do_local_work()
    call MPI_Allreduce(step, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (rank == 0) print '(a, i0)', 'step ', step
  end do
  call MPI_Finalize(error)
end program
