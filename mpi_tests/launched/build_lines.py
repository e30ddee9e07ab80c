"""The command lines that build the programs of mpi_tests/consumer."""

from harness import ROOT
from manual import blocks


def in_install_page(part):
    """The one command line of docs/install.md that holds `part`."""
    lines = "".join(blocks("sh", pages=[ROOT / "docs/install.md"])).splitlines()
    (line,) = {line for line in lines if part in line}
    return line


WITH_THE_COMMAND = {
    "C++": in_install_page("mpicxx app.cpp"),
    "C": in_install_page("mpicc app.c -o app $(rankbar"),
    "Fortran": in_install_page("mpifort $(rankbar --fortran-source) app.f90 -o"),
}

# As the manual of the last release has them. Never change these.
WITH_PKG_CONFIG = {
    "C": "mpicc app.c -o app $(pkg-config --cflags --libs rankbar-mpi rankbar-sampling)",
    "Fortran": "mpifort app.f90 -o app $(pkg-config --cflags --libs rankbar-fortran)",
    "Fortran's source": "mpifort $(pkg-config --variable=includedir rankbar)/rankbar/rankbar.f90 "
    "app.f90 -o app $(pkg-config --libs rankbar-mpi)",
}
BY_HAND = "mpicc app.c -o app -I{0}/include -L{0}/lib -Wl,-rpath,{0}/lib -lrankbar_mpi -lrankbar"
