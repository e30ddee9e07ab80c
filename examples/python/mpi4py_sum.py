"""Over MPI: mpirun -n 4 python examples/python/mpi4py_sum.py"""

from mpi4py import MPI

import rankbar

world = MPI.COMM_WORLD
rankbar.join(world)
share = range(world.rank, 8_000_000, world.size)
total = world.allreduce(sum(1 / (n + 1) ** 2 for n in rankbar.track(share, "sum", unit="terms")))
rankbar.close()
if world.rank == 0:
    print(f"pi is about {(6 * total) ** 0.5:.6f}")
