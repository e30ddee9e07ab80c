program app
  use mpi_f08  ! or `use mpi`
  use rankbar
  implicit none
  type(rankbar_job) :: job
  type(rankbar_bar) :: bar
  integer :: i

  call MPI_Init()
  job = rankbar_mpi_join(MPI_COMM_WORLD)
  bar = job%bar("convert", total=21)  ! this rank's share
  do i = 1, 21
    call bar%add()
  end do
  call bar%free()
  call job%close()  ! waits for the other ranks, and prints the summary
  call job%free()
  call MPI_Finalize()
end program
