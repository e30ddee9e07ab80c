! As subject.c, but it catches no signal.
program subject
  implicit none
  character(len=16) :: word
  integer :: lines, code, step, unit
  logical :: may_go
  interface
    integer(c_int) function usleep(microseconds) bind(c)
      use iso_c_binding, only: c_int
      integer(c_int), value :: microseconds
    end function
  end interface

  call get_command_argument(1, word)
  read (word, *) lines
  call get_command_argument(2, word)
  read (word, *) code
  do step = 0, lines - 1
    if (step == lines/2) then
      flush (6)
      open (newunit=unit, file="ready")
      close (unit)
      do
        inquire (file="go", exist=may_go)
        if (may_go) exit
        if (usleep(5000) /= 0) cycle
      end do
    end if
    write (6, '(a, i0)') "step ", step
  end do
  flush (6)
  if (code /= 0) stop 3
end program
