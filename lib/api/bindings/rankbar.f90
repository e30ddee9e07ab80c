! rankbar for Fortran 2008, over the C API. See docs/library.md.
!
! A .mod file belongs to one compiler, so this source is installed too. It needs no flags and no MPI
! module: compile it with your program, and link rankbar.
module rankbar
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit, int32, int64, real32, real64
  implicit none
  private

  public :: rankbar_mpi_join, rankbar_job_from_environment, rankbar_last_error

  integer, parameter, public :: rankbar_ok = 0, rankbar_error_usage = 1, &
    rankbar_error_system = 2, rankbar_error_no_such_bar = 3
  integer, parameter, public :: rankbar_unknown = -1
  integer, parameter, public :: rankbar_work_shard = 0, rankbar_work_queue = 1, &
    rankbar_work_lockstep = 2
  integer, parameter, public :: rankbar_display_auto = 0, rankbar_display_live = 1, &
    rankbar_display_log = 2, rankbar_display_off = 3
  integer, parameter, public :: rankbar_state_running = 0, rankbar_state_idle = 1, &
    rankbar_state_done = 2, rankbar_state_failed = 3, rankbar_state_stale = 4, &
    rankbar_state_stopped = 5

  ! Handles. One that was never assigned, or has been freed, does nothing.

  type, public :: rankbar_job
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: bar => job_bar, phase => job_phase, poll => job_poll
    procedure :: progress => job_progress, status_json => job_status_json
    procedure :: request_stop => job_request_stop, close => job_close, free => job_free
  end type

  type, public :: rankbar_bar
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure, private :: bar_add_one, bar_add_32, bar_add_64
    generic :: add => bar_add_one, bar_add_32, bar_add_64
    procedure, private :: bar_set_total_32, bar_set_total_64
    generic :: set_total => bar_set_total_32, bar_set_total_64
    procedure :: cover => bar_cover, cover_to => bar_cover_to, set_label => bar_set_label
    procedure :: residual => bar_residual
    procedure :: counter => bar_counter, gauge => bar_gauge
    procedure :: should_stop => bar_should_stop, stop => bar_stop
    procedure :: finish => bar_finish, fail => bar_fail, free => bar_free
  end type

  type, public :: rankbar_counter
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure, private :: counter_add_one, counter_add_32, counter_add_64
    generic :: add => counter_add_one, counter_add_32, counter_add_64
  end type

  type, public :: rankbar_gauge
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: set => gauge_set
  end type

  type, public :: rankbar_phase
    type(c_ptr), private :: handle = c_null_ptr
  contains
    procedure :: end => phase_end
  end type

  ! The fields of these two are those of the C structs with the same names.

  type, public :: rankbar_settings
    character(:), allocatable :: name
    integer :: display = rankbar_unknown
    logical :: disable = .false.
    real(real64) :: interval = rankbar_unknown, log_interval = rankbar_unknown
    real(real64) :: stall_after = rankbar_unknown, time_limit = rankbar_unknown
    character(:), allocatable :: status, history, prometheus, dir, job
  end type

  type, public :: rankbar_progress
    integer :: state = rankbar_unknown, ranks = rankbar_unknown, finished = rankbar_unknown
    logical :: estimated = .false.
    integer(int64) :: pass = rankbar_unknown, count = rankbar_unknown, total = rankbar_unknown
    real(real64) :: rate = rankbar_unknown, eta = rankbar_unknown
    real(real64) :: eta_low = rankbar_unknown, eta_high = rankbar_unknown
    real(real64) :: elapsed = rankbar_unknown, age = rankbar_unknown, time_left = rankbar_unknown
  end type

  interface rankbar_mpi_join
    module procedure join_32, join_64, join_f08
  end interface

  ! MPI defines mpi_f08's type like this, and BIND(C) types that are defined alike are one type.
  type, bind(c) :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  type, bind(c) :: c_settings
    integer(c_size_t) :: size
    type(c_ptr) :: name
    integer(c_int) :: display, disable
    real(c_double) :: interval, log_interval, stall_after, time_limit
    type(c_ptr) :: status, history, prometheus, dir, job
  end type

  type, bind(c) :: c_bar_options
    integer(c_size_t) :: size
    integer(c_int) :: work
    integer(c_int64_t) :: total
    real(c_double) :: source
    integer(c_int64_t) :: initial
    type(c_ptr) :: unit
    integer(c_int64_t) :: pass
    real(c_double) :: target
    integer(c_int64_t) :: limit
  end type

  type, bind(c) :: c_progress
    integer(c_size_t) :: size
    integer(c_int) :: state, ranks, finished, estimated
    integer(c_int64_t) :: pass, count, total
    real(c_double) :: rate, eta, eta_low, eta_high, elapsed, age, time_left
  end type

  ! Keeps a C string alive while C has its address.
  type :: text_holder
    character(kind=c_char), allocatable :: chars(:)
  end type

  ! Each is spelt out: given `procedure(an_abstract_interface)`, gfortran 12 drops VALUE from every
  ! call but one.
  interface
    subroutine c_free(handle) bind(c, name="free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_job_poll(handle) bind(c, name="rankbar_job_poll")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_job_close(handle) bind(c, name="rankbar_job_close")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_job_request_stop(handle) bind(c, name="rankbar_job_request_stop")
      import
      type(c_ptr), value :: handle
    end subroutine
    integer(c_int) function c_bar_should_stop(handle) bind(c, name="rankbar_bar_should_stop")
      import
      type(c_ptr), value :: handle
    end function
    subroutine c_bar_stop(handle) bind(c, name="rankbar_bar_stop")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_job_free(handle) bind(c, name="rankbar_job_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_bar_finish(handle) bind(c, name="rankbar_bar_finish")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_bar_fail(handle) bind(c, name="rankbar_bar_fail")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_bar_free(handle) bind(c, name="rankbar_bar_free")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_phase_end(handle) bind(c, name="rankbar_phase_end")
      import
      type(c_ptr), value :: handle
    end subroutine
    subroutine c_bar_add(handle, n) bind(c, name="rankbar_bar_add")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: n
    end subroutine
    subroutine c_bar_set_total(handle, n) bind(c, name="rankbar_bar_set_total")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: n
    end subroutine
    subroutine c_counter_add(handle, n) bind(c, name="rankbar_counter_add")
      import
      type(c_ptr), value :: handle
      integer(c_int64_t), value :: n
    end subroutine
    subroutine c_bar_cover(handle, x) bind(c, name="rankbar_bar_cover")
      import
      type(c_ptr), value :: handle
      real(c_double), value :: x
    end subroutine
    subroutine c_bar_cover_to(handle, x) bind(c, name="rankbar_bar_cover_to")
      import
      type(c_ptr), value :: handle
      real(c_double), value :: x
    end subroutine
    subroutine c_gauge_set(handle, x) bind(c, name="rankbar_gauge_set")
      import
      type(c_ptr), value :: handle
      real(c_double), value :: x
    end subroutine
    type(c_ptr) function c_bar_counter(handle, name) bind(c, name="rankbar_bar_counter")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    type(c_ptr) function c_bar_gauge(handle, name) bind(c, name="rankbar_bar_gauge")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    type(c_ptr) function c_phase_begin(handle, name) bind(c, name="rankbar_phase_begin")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    type(c_ptr) function c_last_error() bind(c, name="rankbar_last_error")
      import
    end function
    integer(c_int) function c_from_environment(settings, job) &
      bind(c, name="rankbar_job_from_environment")
      import
      type(c_settings), intent(in) :: settings
      type(c_ptr), intent(out) :: job
    end function
    integer(c_int) function c_mpi_join(comm, settings, job) bind(c, name="rankbar_mpi_join_fortran")
      import
      integer(c_int), value :: comm
      type(c_settings), intent(in) :: settings
      type(c_ptr), intent(out) :: job
    end function
    integer(c_int) function c_job_progress(job, bar, progress) bind(c, name="rankbar_job_progress")
      import
      type(c_ptr), value :: job
      character(kind=c_char), intent(in) :: bar(*)
      type(c_progress), intent(inout) :: progress
    end function
    integer(c_int) function c_job_status_json(job, json) bind(c, name="rankbar_job_status_json")
      import
      type(c_ptr), value :: job
      type(c_ptr), intent(out) :: json
    end function
    integer(c_int) function c_bar_open(job, name, options, bar) bind(c, name="rankbar_bar_open")
      import
      type(c_ptr), value :: job
      character(kind=c_char), intent(in) :: name(*)
      type(c_bar_options), intent(in) :: options
      type(c_ptr), intent(out) :: bar
    end function
    subroutine c_bar_residual(bar, value) bind(c, name="rankbar_bar_residual")
      import
      type(c_ptr), value :: bar
      real(c_double), value :: value
    end subroutine
    subroutine c_bar_set_label(bar, label) bind(c, name="rankbar_bar_set_label")
      import
      type(c_ptr), value :: bar
      character(kind=c_char), intent(in) :: label(*)
    end subroutine
  end interface

contains

  ! Jobs

  type(rankbar_job) function rankbar_job_from_environment(settings, stat) result(job)
    type(rankbar_settings), intent(in), optional :: settings
    integer, intent(out), optional :: stat
    type(text_holder), target :: texts(6)
    call report(c_from_environment(settings_for_c(settings, texts), job%handle), stat)
  end function

  type(rankbar_job) function join_32(comm, settings, stat) result(job)
    integer(int32), intent(in) :: comm
    type(rankbar_settings), intent(in), optional :: settings
    integer, intent(out), optional :: stat
    type(text_holder), target :: texts(6)
    call report(c_mpi_join(comm, settings_for_c(settings, texts), job%handle), stat)
  end function

  type(rankbar_job) function join_64(comm, settings, stat) result(job)
    integer(int64), intent(in) :: comm
    type(rankbar_settings), intent(in), optional :: settings
    integer, intent(out), optional :: stat
    job = join_32(int(comm, int32), settings, stat)
  end function

  type(rankbar_job) function join_f08(comm, settings, stat) result(job)
    type(MPI_Comm), intent(in) :: comm
    type(rankbar_settings), intent(in), optional :: settings
    integer, intent(out), optional :: stat
    job = join_32(comm%MPI_VAL, settings, stat)
  end function

  type(rankbar_bar) function job_bar(job, name, work, total, source, initial, unit, pass, stat, &
    target, limit) result(bar)
    class(rankbar_job), intent(in) :: job
    character(*), intent(in) :: name
    integer, intent(in), optional :: work
    class(*), intent(in), optional :: total, source, initial, pass, target, limit
    character(*), intent(in), optional :: unit
    integer, intent(out), optional :: stat
    type(c_bar_options) :: options
    type(text_holder), target :: text
    real(c_double) :: x

    options = c_bar_options(0, rankbar_work_shard, -1, -1, -1, c_null_ptr, -1, -1, -1)
    options%size = c_sizeof(options)
    if (present(work)) options%work = int(work, c_int)
    if (present(total)) options%total = as_count(total, "total")
    if (present(source)) then
      if (took_real(source, "source", x)) options%source = x
    end if
    if (present(initial)) options%initial = as_count(initial, "initial")
    if (present(unit)) options%unit = held(unit, text)
    if (present(target)) then
      if (took_real(target, "target", x)) options%target = x
    end if
    if (present(limit)) options%limit = as_count(limit, "limit")
    if (present(pass)) options%pass = as_count(pass, "pass")
    call report(c_bar_open(job%handle, for_c(name), options, bar%handle), stat)
  end function

  type(rankbar_phase) function job_phase(job, name) result(phase)
    class(rankbar_job), intent(in) :: job
    character(*), intent(in) :: name
    phase%handle = c_phase_begin(job%handle, for_c(name))
  end function

  subroutine job_poll(job)
    class(rankbar_job), intent(in) :: job
    call c_job_poll(job%handle)
  end subroutine

  subroutine job_request_stop(job)
    class(rankbar_job), intent(in) :: job
    call c_job_request_stop(job%handle)
  end subroutine

  ! A bar with no numbers yet prints no error: its fields are rankbar_unknown.
  type(rankbar_progress) function job_progress(job, bar, stat) result(progress)
    class(rankbar_job), intent(in) :: job
    character(*), intent(in) :: bar
    integer, intent(out), optional :: stat
    type(c_progress) :: c
    integer(c_int) :: code

    c%size = c_sizeof(c)
    code = c_job_progress(job%handle, for_c(bar), c)
    if (present(stat)) stat = code
    if (code /= rankbar_ok .and. code /= rankbar_error_no_such_bar) return
    progress = rankbar_progress(c%state, c%ranks, c%finished, c%estimated == 1, c%pass, c%count, &
      c%total, c%rate, c%eta, c%eta_low, c%eta_high, c%elapsed, c%age, c%time_left)
  end function

  function job_status_json(job, stat) result(json)
    class(rankbar_job), intent(in) :: job
    integer, intent(out), optional :: stat
    character(:), allocatable :: json
    type(c_ptr) :: text
    call report(c_job_status_json(job%handle, text), stat)
    call copy_from_c(text, json)
    call c_free(text)
  end function

  subroutine job_close(job)
    class(rankbar_job), intent(in) :: job
    call c_job_close(job%handle)
  end subroutine

  subroutine job_free(job)
    class(rankbar_job), intent(inout) :: job
    call c_job_free(job%handle)
    job%handle = c_null_ptr
  end subroutine

  ! Bars

  subroutine bar_add_one(bar)
    class(rankbar_bar), intent(in) :: bar
    call c_bar_add(bar%handle, 1_int64)
  end subroutine

  subroutine bar_add_32(bar, n)
    class(rankbar_bar), intent(in) :: bar
    integer(int32), intent(in) :: n
    call c_bar_add(bar%handle, int(n, int64))
  end subroutine

  subroutine bar_add_64(bar, n)
    class(rankbar_bar), intent(in) :: bar
    integer(int64), intent(in) :: n
    call c_bar_add(bar%handle, n)
  end subroutine

  subroutine bar_cover(bar, amount)
    class(rankbar_bar), intent(in) :: bar
    class(*), intent(in) :: amount
    real(c_double) :: x
    if (took_real(amount, "cover's amount", x)) call c_bar_cover(bar%handle, x)
  end subroutine

  subroutine bar_cover_to(bar, position)
    class(rankbar_bar), intent(in) :: bar
    class(*), intent(in) :: position
    real(c_double) :: x
    if (took_real(position, "cover_to's position", x)) call c_bar_cover_to(bar%handle, x)
  end subroutine

  subroutine bar_set_total_32(bar, total)
    class(rankbar_bar), intent(in) :: bar
    integer(int32), intent(in) :: total
    call c_bar_set_total(bar%handle, int(total, int64))
  end subroutine

  subroutine bar_set_total_64(bar, total)
    class(rankbar_bar), intent(in) :: bar
    integer(int64), intent(in) :: total
    call c_bar_set_total(bar%handle, total)
  end subroutine

  subroutine bar_residual(bar, value)
    class(rankbar_bar), intent(in) :: bar
    class(*), intent(in) :: value
    real(c_double) :: x
    if (took_real(value, "residual", x)) call c_bar_residual(bar%handle, x)
  end subroutine

  subroutine bar_set_label(bar, label)
    class(rankbar_bar), intent(in) :: bar
    character(*), intent(in) :: label
    call c_bar_set_label(bar%handle, for_c(label))
  end subroutine

  type(rankbar_counter) function bar_counter(bar, name) result(counter)
    class(rankbar_bar), intent(in) :: bar
    character(*), intent(in) :: name
    counter%handle = c_bar_counter(bar%handle, for_c(name))
  end function

  type(rankbar_gauge) function bar_gauge(bar, name) result(gauge)
    class(rankbar_bar), intent(in) :: bar
    character(*), intent(in) :: name
    gauge%handle = c_bar_gauge(bar%handle, for_c(name))
  end function

  subroutine bar_finish(bar)
    class(rankbar_bar), intent(in) :: bar
    call c_bar_finish(bar%handle)
  end subroutine

  logical function bar_should_stop(bar)
    class(rankbar_bar), intent(in) :: bar
    bar_should_stop = c_bar_should_stop(bar%handle) /= 0
  end function

  subroutine bar_stop(bar)
    class(rankbar_bar), intent(in) :: bar
    call c_bar_stop(bar%handle)
  end subroutine

  subroutine bar_fail(bar)
    class(rankbar_bar), intent(in) :: bar
    call c_bar_fail(bar%handle)
  end subroutine

  subroutine bar_free(bar)
    class(rankbar_bar), intent(inout) :: bar
    call c_bar_free(bar%handle)
    bar%handle = c_null_ptr
  end subroutine

  ! Counters, gauges and phases

  subroutine counter_add_one(counter)
    class(rankbar_counter), intent(in) :: counter
    call c_counter_add(counter%handle, 1_int64)
  end subroutine

  subroutine counter_add_32(counter, n)
    class(rankbar_counter), intent(in) :: counter
    integer(int32), intent(in) :: n
    call c_counter_add(counter%handle, int(n, int64))
  end subroutine

  subroutine counter_add_64(counter, n)
    class(rankbar_counter), intent(in) :: counter
    integer(int64), intent(in) :: n
    call c_counter_add(counter%handle, n)
  end subroutine

  subroutine gauge_set(gauge, value)
    class(rankbar_gauge), intent(in) :: gauge
    class(*), intent(in) :: value
    real(c_double) :: x
    if (took_real(value, "a gauge's value", x)) call c_gauge_set(gauge%handle, x)
  end subroutine

  subroutine phase_end(phase)
    class(rankbar_phase), intent(inout) :: phase
    call c_phase_end(phase%handle)
    phase%handle = c_null_ptr
  end subroutine

  ! Errors

  function rankbar_last_error() result(text)
    character(:), allocatable :: text
    call copy_from_c(c_last_error(), text)
  end function

  ! With no `stat` an error is a line on standard error, and the job goes on.
  subroutine report(code, stat)
    integer(c_int), intent(in) :: code
    integer, intent(out), optional :: stat
    character(:), allocatable :: text
    if (present(stat)) then
      stat = code
    else if (code /= rankbar_ok) then
      call copy_from_c(c_last_error(), text)
      call complain(text)
    end if
  end subroutine

  ! Warns only once, since the call may be in a loop. A race between threads at worst warns twice.
  subroutine ignore(what, wanted)
    character(*), intent(in) :: what, wanted
    logical, save :: said = .false.
    if (said) return
    said = .true.
    call complain("rankbar: " // what // " is ignored; give " // wanted // " of 32 or 64 bits")
  end subroutine

  subroutine complain(text)
    character(*), intent(in) :: text
    integer :: ignored
    write (error_unit, "(a)", iostat=ignored) text
  end subroutine

  ! Conversions

  integer(int64) function as_count(number, what) result(n)
    class(*), intent(in) :: number
    character(*), intent(in) :: what
    select type (number)
    type is (integer(int32))
      n = number
    type is (integer(int64))
      n = number
    class default
      n = rankbar_unknown
      call ignore(what, "an integer")
    end select
  end function

  logical function took_real(number, what, x) result(took)
    class(*), intent(in) :: number
    character(*), intent(in) :: what
    real(c_double), intent(out) :: x
    took = .true.
    select type (number)
    type is (real(real64))
      x = number
    type is (real(real32))
      x = number
    type is (integer(int32))
      x = number
    type is (integer(int64))
      x = real(number, c_double)
    class default
      x = 0
      took = .false.
      call ignore(what, "a real or an integer")
    end select
  end function

  ! Fortran pads strings with blanks, which are not part of the text.
  pure function for_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, kind=c_char) :: for_c
    for_c = trim(text) // c_null_char
  end function

  type(c_ptr) function held(text, holder)
    character(*), intent(in) :: text
    type(text_holder), intent(inout), target :: holder
    holder%chars = transfer(for_c(text), c_null_char, len_trim(text) + 1)
    held = c_loc(holder%chars)
  end function

  subroutine copy_from_c(address, text)
    type(c_ptr), intent(in) :: address
    character(:), allocatable, intent(out) :: text
    character(kind=c_char), pointer :: chars(:)
    if (.not. c_associated(address)) then
      text = ""
      return
    end if
    call c_f_pointer(address, chars, [c_strlen(address)])
    allocate (character(size(chars)) :: text)
    if (size(chars) > 0) text = transfer(chars, text)
  end subroutine

  type(c_settings) function settings_for_c(given, texts) result(c)
    type(rankbar_settings), intent(in), optional :: given
    type(text_holder), intent(inout), target :: texts(6)
    type(rankbar_settings) :: own

    if (present(given)) own = given
    c = c_settings(0, c_null_ptr, int(own%display, c_int), merge(1_c_int, 0_c_int, own%disable), &
      own%interval, own%log_interval, own%stall_after, own%time_limit, &
      c_null_ptr, c_null_ptr, c_null_ptr, c_null_ptr, c_null_ptr)
    c%size = c_sizeof(c)
    if (allocated(own%name)) c%name = held(own%name, texts(1))
    if (allocated(own%status)) c%status = held(own%status, texts(2))
    if (allocated(own%history)) c%history = held(own%history, texts(3))
    if (allocated(own%prometheus)) c%prometheus = held(own%prometheus, texts(4))
    if (allocated(own%dir)) c%dir = held(own%dir, texts(5))
    if (allocated(own%job)) c%job = held(own%job, texts(6))
  end function

end module
