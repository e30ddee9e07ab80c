import contextlib
import re

import jax
import jax.numpy as jnp
import pytest
from helpers import EXAMPLES, brief, free_port
from jax import lax

import rankbar
import rankbar.jax

jax.config.update("jax_num_cpu_devices", 4)
MESH = jax.make_mesh((4,), ("x",))
on_each_device = jax.shard_map(mesh=MESH, in_specs=jax.P("x"), out_specs=jax.P("x"))
both_paths = pytest.mark.parametrize("callback", [False, True], ids=["call", "callback"])


def counted():
    return rankbar.status()["bars"][0]["count"]


def spread(values):
    return jax.device_put(values, jax.NamedSharding(MESH, jax.P("x")))


def test_a_loop_on_4_devices_counts_exactly_with_no_python_and_compiles_once(here):
    traces = []

    @jax.jit
    @on_each_device
    def run(values):
        traces.append(bar)
        return lax.fori_loop(0, 100_000, lambda _, x: rankbar.jax.add(bar) or x + 1, values)

    for number in (1, 2):
        with rankbar.Bar("loop", total=400_000) as bar:
            run(spread(jnp.zeros(4)))  # finishing waits for it
        assert brief(rankbar.status()) == {"loop": (number, 400_000, 400_000, "done")}
    assert len(traces) == run._cache_size() == 1
    text = run.lower(spread(jnp.zeros(4))).as_text()
    assert "rankbar_add" in text and "callback" not in text


def test_a_function_that_holds_an_old_bar_counts_on_the_latest_pass_when_it_is_traced_again(here):
    first = rankbar.Bar("loop")
    run = jax.jit(lambda x: lax.fori_loop(0, 50_000, lambda _, x: rankbar.jax.add(first) or x, x))
    run(jnp.zeros(1))
    for size in (2, 2):
        with rankbar.Bar("loop"):
            run(jnp.zeros(size))
        assert counted() == 50_000
        rankbar.close()


def test_the_count_is_live(python):
    job = python("""
        import jax, rankbar.jax
        bar = rankbar.Bar("loop")
        jax.lax.while_loop(lambda x: x < 2, lambda x: rankbar.jax.add(bar) or jax.numpy.sin(x), 1.0
                           ).block_until_ready()
    """)
    job.until_count(job.until_count(1)["bars"][0]["count"] + 1)
    assert job.process.poll() is None


def scanned(add, x):
    return lax.scan(lambda x, _: (add() or jnp.sin(x), None), x, length=10)[0]


def nested(add, x):
    inner = jax.jit(lambda x: scanned(add, x))
    return lax.fori_loop(0, 3, lambda _, x: inner(x), x)


def rematerialised(add, x):
    return lax.scan(jax.checkpoint(lambda x, _: (add() or jnp.sin(x), None)), x, length=10)[0]


def partitioned(function):
    mesh = jax.make_mesh((4,), ("x",), axis_types=(jax.sharding.AxisType.Auto,))
    values = jax.device_put(jnp.ones(8), jax.NamedSharding(mesh, jax.P("x")))
    return lambda _: jax.jit(function)(values)


TRANSFORMS = {
    "plain": (lambda f: f, 1),
    "grad": (jax.grad, 1),
    "jit of grad": (lambda f: jax.jit(jax.value_and_grad(f)), 1),
    "second derivative": (lambda f: jax.grad(jax.grad(f)), 1),
    "vmap": (lambda f: lambda x: jax.vmap(f)(jnp.full(5, x)), 5),
    "vmap of grad": (lambda f: lambda x: jax.vmap(jax.grad(f))(jnp.full(5, x)), 5),
    "partitioned": (partitioned, 1),
}


@both_paths
@pytest.mark.parametrize("loop, steps", [(scanned, 10), (nested, 30), (rematerialised, 10)])
@pytest.mark.parametrize("transform, copies", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transformations_keep_the_count_and_the_result(
    here, callback, loop, steps, transform, copies
):
    with rankbar.Bar("loop") as bar:
        result = transform(lambda x: loop(lambda: rankbar.jax.add(bar, callback=callback), x))(1.0)
    assert counted() == steps * copies
    without = transform(lambda x: loop(lambda: None, x))(1.0)
    assert jnp.allclose(jnp.array(result), jnp.array(without))


@both_paths
def test_a_traced_amount_is_summed_under_vmap_and_is_taken_outside_jit(here, callback):
    with rankbar.Bar("tokens") as bar:
        jax.jit(jax.vmap(lambda n: rankbar.jax.add(bar, n, callback=callback)))(jnp.arange(5))
        rankbar.jax.add(bar, 100, callback=callback)
        with (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64():
            jax.jit(lambda n: rankbar.jax.add(bar, n, callback=callback))(2**40)
            jax.effects_barrier()
    assert counted() == 10 + 100 + 2**40


@pytest.mark.parametrize("steps", [1, 199, 10_007])
def test_the_callback_is_thinned_out_and_exact_at_the_end(here, monkeypatch, steps):
    calls = []
    report = rankbar.jax._report
    monkeypatch.setattr(rankbar.jax, "_report", lambda *given: calls.append(report(*given)))

    def step(index, values):
        rankbar.jax.add(bar, 3, step=index, of=steps, callback=True)
        return values + 1

    with rankbar.Bar("loop") as bar:
        jax.jit(on_each_device(lambda x: lax.fori_loop(0, steps, step, x)))(spread(jnp.zeros(4)))
    assert counted() == 4 * 3 * steps
    assert 4 * min(steps, 200) <= len(calls) <= 4 * 201


@pytest.mark.parametrize("platform", ["rocm", "tpu"])
def test_other_devices_get_the_callback(here, monkeypatch, platform):
    callbacks = []  # JAX cannot lower a real one for a device that is not here
    monkeypatch.setattr(jax.debug, "callback", lambda *given: callbacks.append(given))
    bar = rankbar.Bar("loop")
    lowered = jax.jit(lambda: rankbar.jax.add(bar)).trace().lower(lowering_platforms=(platform,))
    assert len(callbacks) == 1 and "custom_call" not in lowered.as_text()


@pytest.mark.parametrize("platform", ["cpu", "cuda"])
@pytest.mark.parametrize("axis_type", [None, "Auto", "Explicit"])
def test_a_call_needs_no_callback_or_branch_even_when_partitioned(here, platform, axis_type):
    if platform == "cuda":
        pytest.importorskip("rankbar.cuda", exc_type=ImportError)
    values, context = jnp.ones(8), contextlib.nullcontext()
    if axis_type:
        types = (getattr(jax.sharding.AxisType, axis_type),) * 2
        mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=types)
        values = jax.device_put(values, jax.NamedSharding(mesh, jax.P("x")))
        context = jax.set_mesh(mesh)
    with context, rankbar.Bar("loop") as bar:
        run = jax.jit(lambda x: rankbar.jax.add(bar, x.sum().astype(int), step=0, of=9) or x + 1)
        text = run.trace(values).lower(lowering_platforms=(platform,)).as_text()
        run(values)
    assert "rankbar_add" in text and not re.search(r"python_\w*callback|stablehlo\.(case|if)", text)
    assert counted() == 8


def test_a_handler_that_xla_refuses_leaves_jax_working_and_the_count_exact(python):
    job = python("""
        import jax, rankbar.jax
        rankbar._core.xla_handler = lambda on_gpu: "no capsule"
        with rankbar.Bar("loop") as bar:
            assert jax.jit(lambda x: rankbar.jax.add(bar, 5) or x + 1)(1) == 2
    """)
    assert job.finish()["bars"][0]["count"] == 5 and len(job.lines("slower callback")) == 1


@pytest.mark.parametrize("arguments", [{"n": 0.5}, {"n": jnp.arange(2)}, {"step": 1}])
def test_misuse_is_an_error(here, arguments):
    with pytest.raises(TypeError, match="whole number|together"):
        rankbar.jax.add(rankbar.Bar("loop"), **arguments)


def test_distributed_processes_share_a_bar_with_their_index_as_the_rank(several):
    address = f"127.0.0.1:{free_port()}"
    first, second = (
        several(EXAMPLES / "jax_loop.py", address, 2, index, JAX_NUM_CPU_DEVICES=2)
        for index in range(2)
    )
    assert brief(first.finish()) == {"sample": (1, 400_000, 400_000, "done")}
    assert (first.status["ranks"], second.wait(), second.lines()) == (2, 0, [])
