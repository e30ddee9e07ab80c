! Makes every call of the module under plain MPI_Init, with the `mpi` module's communicators and
! numbers of every kind. Rank 0 prints what it reads back, for test_fortran.py.
program fortran_ranks
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use mpi
  use rankbar
  implicit none

  integer :: rank, error, stat
  type(rankbar_job) :: job

  job = rankbar_mpi_join(MPI_COMM_WORLD, stat=stat)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) print "(a, i0, 1x, a)", "early=", stat, rankbar_last_error()
  if (rank == 0) job = rankbar_mpi_join(MPI_COMM_NULL)

  call use_handles_that_do_nothing()
  call count_in_every_way()
  call count_in_halves()
  call stop_together()
  if (rank == 0) call count_without_mpi()
  call MPI_Finalize(error)

contains

  subroutine use_handles_that_do_nothing()
    type(rankbar_bar) :: bar
    type(rankbar_counter) :: counter
    type(rankbar_gauge) :: gauge
    type(rankbar_phase) :: phase
    call bar%add()
    call counter%add(1)
    call gauge%set(1.0)
    call phase%end()
    bar = job%bar("nothing", total=1)
    call bar%finish()
    call bar%free()
    call job%close()
  end subroutine

  subroutine count_in_every_way()
    character(20), parameter :: padded = "rows"
    type(rankbar_settings) :: settings
    type(rankbar_bar) :: bar, other
    type(rankbar_counter) :: counter
    type(rankbar_gauge) :: gauge
    type(rankbar_phase) :: phase
    type(rankbar_progress) :: progress

    settings%name = "from fortran"
    settings%display = rankbar_display_log
    settings%interval = 0.02_real64
    settings%time_limit = 5000
    settings%status = "own.json"
    settings%history = "history.jsonl"
    settings%prometheus = "metrics.prom"
    job = rankbar_mpi_join(MPI_COMM_WORLD, settings, stat)

    bar = job%bar(padded, total=2_int64**40, initial=100, unit=padded, pass=3)
    phase = job%phase("load")
    call bar%add()
    call bar%add(10_int32)
    call bar%add(2_int64**33)
    call bar%set_label("shard 7   ")
    counter = bar%counter("bytes")
    call counter%add()
    call counter%add(10_int32)
    call counter%add(2_int64**34)
    gauge = bar%gauge("single")
    call gauge%set(0.5_real32 + real(rank, real32))
    gauge = bar%gauge("double")
    call gauge%set(0.1_real64)
    call gauge%set("not a number")
    call phase%end()
    call phase%end()
    call bar%finish()
    call bar%add()
    call bar%free()
    call bar%add()
    call bar%free()

    other = job%bar("broken", rankbar_work_lockstep)
    call other%set_total(7)
    call other%fail()
    call other%free()
    other = job%bar("pool", rankbar_work_queue)
    call other%set_total(2_int64**35)
    call other%free()
    other = job%bar("scf", target=1e-6_real64, limit=300)
    call other%add(47)
    call other%residual(0.5**21)
    call other%free()
    other = job%bar("bad", work=9, stat=stat)
    if (rank == 0) print "(a, i0, 1x, a)", "work=", stat, rankbar_last_error()

    ! Each rank covers a quarter of its source. On rank 0 only `add` moves the rounds on.
    bar = job%bar("stream", source=1000.0)
    call bar%add(5000)
    call bar%cover(900_int64)
    call bar%cover_to(200)
    call bar%cover(50.0_real64)
    if (rank == 0) call wait_for_estimate(bar)
    call wait_for_all()
    call job%close()

    progress = job%progress(padded, stat)
    if (rank == 0) then
      print "(a, 7(i0, 1x), l1)", "rows=", stat, progress%state, progress%ranks, &
        progress%finished, progress%pass, progress%count, progress%total, progress%estimated
      progress = job%progress("none", stat)
      print "(a, i0, 1x, i0)", "none=", stat, progress%count
      print "(2a)", "json=", job%status_json()
    end if
    call bar%free()
    call job%free()
    call job%free()
  end subroutine

  subroutine wait_for_estimate(bar)
    type(rankbar_bar), intent(in) :: bar
    type(rankbar_progress) :: progress
    do while (progress%total /= 40000)
      call bar%add(0)
      progress = job%progress("stream")
    end do
    print "(a, l1, 1x, i0, 1x, f0.1)", "stream=", progress%estimated, progress%count, &
      progress%time_left
  end subroutine

  subroutine wait_for_all()
    integer :: request
    logical :: arrived
    call MPI_Ibarrier(MPI_COMM_WORLD, request, error)
    arrived = .false.
    do while (.not. arrived)
      call job%poll()
      call MPI_Test(request, arrived, MPI_STATUS_IGNORE, error)
    end do
  end subroutine

  subroutine count_in_halves()
    integer :: half
    type(rankbar_bar) :: bar
    type(rankbar_progress) :: progress
    call MPI_Comm_split(MPI_COMM_WORLD, rank, 0, half, error)
    job = rankbar_mpi_join(int(half, int64), rankbar_settings(display=rankbar_display_off))
    bar = job%bar("half")
    call bar%add(5 + rank)
    call bar%free()
    call job%close()
    progress = job%progress("half")
    if (rank == 0) print "(a, i0, 1x, i0)", "half=", progress%ranks, progress%count
    call job%free()
    call MPI_Comm_free(half, error)
  end subroutine

  subroutine stop_together()
    type(rankbar_bar) :: bar
    type(rankbar_progress) :: progress
    job = rankbar_mpi_join(MPI_COMM_WORLD, rankbar_settings(display=rankbar_display_off))
    bar = job%bar("steps", work=rankbar_work_lockstep)
    if (rank == 1) call job%request_stop()
    do while (.not. bar%should_stop())
      call MPI_Barrier(MPI_COMM_WORLD, error)
      call bar%add()
    end do
    call bar%stop()
    call bar%free()
    call job%close()
    progress = job%progress("steps")
    if (rank == 0) print "(a, l1)", "stopped=", progress%state == rankbar_state_stopped
    call job%free()
  end subroutine

  subroutine count_without_mpi()
    type(rankbar_bar) :: bar
    type(rankbar_progress) :: progress
    job = rankbar_job_from_environment(rankbar_settings(disable=.true.), stat)
    bar = job%bar("unseen")
    call bar%free()
    call job%close()
    progress = job%progress("unseen", error)
    print "(a, i0, 1x, i0)", "disabled=", stat, error
    call job%free()
  end subroutine

end program
