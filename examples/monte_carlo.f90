! Estimates pi by throwing darts at a quarter circle. Rank r throws r + 1 times as many as rank 0,
! so the shards are uneven and the last rank sets the ETA.
!
!   mpirun -n 4 monte_carlo [DARTS_ON_RANK_0]
program monte_carlo
  use, intrinsic :: iso_fortran_env, only: error_unit, int64, real64
  use mpi_f08
  use rankbar
  implicit none

  type(rankbar_job) :: job
  type(rankbar_bar) :: bar
  type(rankbar_counter) :: hit_counter
  integer :: rank
  integer(int64) :: darts, dart, hits, sums(2)
  real(real64) :: point(2)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  darts = darts_on_rank_0() * (rank + 1)
  call seed_by_rank()

  job = rankbar_mpi_join(MPI_COMM_WORLD)
  bar = job%bar("throw", total=darts, unit="darts")
  hit_counter = bar%counter("hits")

  hits = 0
  do dart = 1, darts
    call random_number(point)
    if (sum(point**2) < 1) then
      hits = hits + 1
      call hit_counter%add()
    end if
    call bar%add()
  end do

  call bar%free()
  call job%close()
  call job%free()

  call MPI_Reduce([hits, darts], sums, 2, MPI_INTEGER8, MPI_SUM, 0, MPI_COMM_WORLD)
  if (rank == 0) then
    print "(i0, ' hits of ', i0, ': pi is about ', f7.5)", sums, &
      4 * real(sums(1), real64) / real(sums(2), real64)
  end if
  call MPI_Finalize()

contains

  integer(int64) function darts_on_rank_0() result(n)
    character(32) :: word
    integer :: error
    n = 200000000
    if (command_argument_count() == 0) return
    call get_command_argument(1, word)
    read (word, "(i32)", iostat=error) n
    if (error == 0 .and. n > 0) return
    if (rank == 0) write (error_unit, "(3a)") 'monte_carlo: "', trim(word), '" is not a count'
    call MPI_Finalize()
    stop 2
  end function

  subroutine seed_by_rank()
    integer :: length, i
    call random_seed(size=length)
    call random_seed(put=[(7919 * rank + i, i=1, length)])
  end subroutine

end program
