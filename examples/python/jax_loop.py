"""A compiled loop on every device, of one process or of several.

XLA_FLAGS=--xla_force_host_platform_device_count=4 python examples/python/jax_loop.py
For several processes, give each: COORDINATOR:PORT PROCESSES INDEX
"""

import sys

import jax
import jax.numpy as jnp

import rankbar.jax

STEPS = 100_000

if __name__ == "__main__":
    if len(sys.argv) > 1:
        jax.distributed.initialize(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    mesh = jax.make_mesh((jax.device_count(),), ("chains",))

    with rankbar.Bar("sample", total=STEPS * jax.local_device_count(), unit="steps") as bar:

        def step(index: jax.Array, state: jax.Array) -> jax.Array:
            rankbar.jax.add(bar, step=index, of=STEPS)  # on the CPU, add(bar) is enough
            return jnp.cos(state)

        @jax.jit
        @jax.shard_map(mesh=mesh, in_specs=(), out_specs=jax.P("chains"))
        def run() -> jax.Array:
            start = jnp.full(256, jax.lax.axis_index("chains"), float)
            return jnp.asarray(jax.lax.fori_loop(0, STEPS, step, start))

        run().block_until_ready()
