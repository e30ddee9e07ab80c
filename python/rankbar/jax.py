"""Counts from inside compiled JAX code."""

import contextlib
import functools
import importlib
import inspect
import sys
from collections.abc import Sequence
from types import FrameType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir, partial_eval
from jax.typing import ArrayLike

from rankbar import _core, _job
from rankbar._bar import Bar

__all__ = ["add"]

_TARGET = "rankbar_add"
_REPORTS_A_LOOP = 200

# The operands are the amount, and its sum over several steps for the less frequent callback.
_add_p: Any = Primitive(_TARGET)
_add_p.multiple_results = True


class _Counting(jax.debug.DebugEffect):
    """Keeps the count in the program. It is unordered, and allowed under every transformation."""


_effect = _Counting()


def _keep_fast_dispatch() -> None:
    """JAX calls a function that has any effect through Python, to keep a token of each call for
    `effects_barrier`. That takes 15 times as long, so a count has its own way to be awaited."""
    executor = importlib.import_module("jax._src.interpreters.pxla").ExecuteReplicated
    original = executor.__init__
    signature = inspect.signature(original)

    @functools.wraps(original)
    def init(self: Any, *arguments: Any, **keywords: Any) -> None:
        original(self, *arguments, **keywords)
        with contextlib.suppress(Exception):
            effects = signature.bind(self, *arguments, **keywords).arguments["unordered_effects"]
            if set(effects) == {_effect} and not self.has_host_callbacks:
                self.has_unordered_effects = False
                _devices_that_count.add(tuple(self._local_devices))

    executor.__init__ = init


_devices_that_count: set[tuple[Any, ...]] = set()  # those of each function


@functools.cache
def _marker() -> Any:
    return jax.jit(lambda x: x @ x)  # XLA may run a cheaper one at once, out of turn


def _wait_for_counts() -> None:
    """Computations on the same devices run in order, so all have ended once a later one has."""
    jax.effects_barrier()
    ones = np.ones((32, 32), np.float32)
    for devices in list(_devices_that_count):
        mesh = jax.sharding.Mesh(devices, "all")
        # Inside a trace JAX refuses to set a mesh, and there is nothing to wait for.
        with contextlib.suppress(ValueError), jax.set_mesh(mesh), jax.transfer_guard("allow"):
            on_each = jax.NamedSharding(mesh, jax.P())
            jax.block_until_ready(_marker()(jax.device_put(ones, on_each)))


def add(
    bar: Bar,
    n: ArrayLike = 1,
    *,
    step: ArrayLike | None = None,
    of: ArrayLike | None = None,
    callback: bool = False,
) -> None:
    """Counts `n` on the bar's latest pass each time that the compiled code gets here.

    Each device of a shard_map counts, and each element of a vmap. On the CPU and on NVIDIA's GPUs
    no Python runs. On other devices, or with `callback`, a callback does: give the loop's index
    from 0 as `step` and its length as `of`, and that runs about 200 times a loop.
    """
    if not isinstance(bar, Bar):
        raise TypeError(f"add() takes a rankbar.Bar, not {type(bar).__name__}")
    if (step is None) != (of is None):
        raise TypeError("add() takes step and of together")
    amount = jnp.asarray(n)
    if amount.shape != () or not jnp.issubdtype(amount.dtype, jnp.integer):
        raise TypeError(f"n must be one whole number, not {amount.dtype}{list(amount.shape)}")
    amount = thinned = amount.astype(int)
    # Steps without a callback can be added later only if every step counts the same amount.
    if step is not None and of is not None and not isinstance(n, jax.core.Tracer):
        index, length = jnp.asarray(step).astype(int), jnp.asarray(of).astype(int)
        largest = np.iinfo(amount.dtype).max // 1024 // max(1, abs(np.asarray(n).item()))
        every = jnp.clip(length // _REPORTS_A_LOOP, 1, max(1, largest))
        due = ((index + 1) % every == 0) | (index + 1 == length)
        thinned = jnp.where(due, (index % every + 1) * amount, 0)
    _job.flushers[bar.name] = _wait_for_counts
    # A function that is traced again may still hold the bar of an earlier pass.
    bar_id = _core.xla_key(_job.running(bar.name) or bar, bar.name)
    _add_p.bind(amount, thinned, bar_id=bar_id, callback=callback)


def _eagerly(amount: Any, thinned: Any, *, bar_id: int, callback: bool) -> list[Any]:
    _report(bar_id, amount)
    return []


def _batched(axis: Any, operands: Sequence[Any], dims: Sequence[int | None], **params: Any) -> Any:
    sums = [
        operand * axis.size if dim is None else operand.sum()
        for operand, dim in zip(operands, dims, strict=True)
    ]
    return _add_p.bind(*sums, **params), []


def _partially(trace: Any, *tracers: Any, **params: Any) -> Any:
    """Under grad, scan moves all that does not depend on the loop out of it, effects too."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_name != "_scan_known_hoisting":
        frame = frame.f_back
    if frame is not None:
        tracers = tuple(map(trace.instantiate_const, tracers))
    return trace.default_process_primitive(_add_p, tracers, params)


def _report(bar_id: int, amount: Any) -> None:
    _core.xla_add(bar_id, int(amount))


def _lower_to_callback(
    context: Any, amount: Any, thinned: Any, *, bar_id: int, callback: bool
) -> Any:
    def report_if_due(amount: Any, due: Any) -> list[Any]:
        report = functools.partial(_report, bar_id)
        jax.lax.cond(due != 0, lambda: jax.debug.callback(report, due), lambda: None)
        return []

    return mlir.lower_fun(report_if_due)(context, amount, thinned)


@functools.cache
def _register(platform: str) -> bool:
    """Not done on import: a handler that XLA refuses while it starts would stop all of JAX."""
    try:
        if platform == "CUDA":
            importlib.import_module("rankbar.cuda")
        jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(platform == "CUDA"), platform)
    except Exception as error:
        _job.current().native.warn("jax", f"rankbar.jax.add uses a slower callback: {error}")
        return False
    return True


def _on_first_device(call: Any, mesh: Any) -> Any:
    """XLA's partitioner would copy a custom call to every device, and each would count."""

    def on_each_device(amount: Any) -> None:
        call(jnp.where(jax.lax.axis_index(mesh.axis_names) == 0, amount, 0))

    return jax.shard_map(on_each_device, mesh=mesh, in_specs=jax.P(), out_specs=None)


def _lower_to_call(
    platform: str, context: Any, amount: Any, thinned: Any, *, bar_id: int, callback: bool
) -> Any:
    axes = context.module_context.axis_context
    is_in_shard_map = isinstance(axes, mlir.SPMDAxisContext)
    is_partly_manual = is_in_shard_map and set(axes.mesh.axis_names) != set(axes.manual_axes)
    if callback or is_partly_manual or not _register(platform):
        return _lower_to_callback(context, amount, thinned, bar_id=bar_id, callback=callback)

    call = functools.partial(
        jax.ffi.ffi_call(_TARGET, [], has_side_effect=True), key=np.uint64(bar_id).astype(np.int64)
    )
    if (devices := getattr(axes, "num_devices", 1)) > 1:
        mesh = jax.sharding.get_abstract_mesh()
        call = _on_first_device(
            call, jax.sharding.AbstractMesh((devices,), ("all",)) if mesh.empty else mesh
        )
    return mlir.lower_fun(lambda amount, thinned: call(amount) or [])(context, amount, thinned)


_add_p.def_impl(_eagerly)
_add_p.def_effectful_abstract_eval(lambda *operands, **params: ([], {_effect}))
batching.fancy_primitive_batchers[_add_p] = _batched
partial_eval.custom_partial_eval_rules[_add_p] = _partially
mlir.register_lowering(_add_p, _lower_to_callback, cacheable=False)
mlir.register_lowering(_add_p, functools.partial(_lower_to_call, "cpu"), platform="cpu")
mlir.register_lowering(_add_p, functools.partial(_lower_to_call, "CUDA"), platform="cuda")
with contextlib.suppress(ImportError, AttributeError):
    _keep_fast_dispatch()
