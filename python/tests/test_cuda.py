"""rankbar.cuda on the doubles of the C++ tests. trainers/test_gpu.py has it on a real GPU."""

import shutil

import pytest
from harness import BUILD

PACKAGE = BUILD / "python/rankbar"
pytestmark = pytest.mark.skipif(not (PACKAGE / "_cuda.so").exists(), reason="built without CUDA")

PROGRAM = """
    import ctypes, types, rankbar.cuda
    cuda = ctypes.CDLL(sys.argv[1])
    stream, graph, launchable = (ctypes.c_void_p() for _ in range(3))
    hold = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: wait_for("go"))
    assert cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), 1) == 0
    with rankbar.Bar("work") as bar:
        rankbar.cuda.add(bar, 3, stream.value)
        assert cuda.cudaStreamBeginCapture(stream, 0) == 0
        rankbar.cuda.add(bar, 100, types.SimpleNamespace(cuda_stream=stream.value))
        assert cuda.cudaStreamEndCapture(stream, ctypes.byref(graph)) == 0
        assert cuda.cudaGraphInstantiate(ctypes.byref(launchable), graph, ctypes.c_uint64(0)) == 0
        assert cuda.cudaLaunchHostFunc(stream, hold, None) == 0
        rankbar.cuda.add(bar, 40, stream.value)
        assert [cuda.cudaGraphLaunch(launchable, stream) for _ in range(2)] == [0, 0]
        bar.add(5000)
        assert cuda.cudaStreamSynchronize(stream) == 0
"""


def counts_in_stream_order(job):
    assert job.until_count(5003)["bars"][0]["count"] == 5003
    job.release()
    return job.finish()["bars"][0]["count"] == 5243 and not job.lines("cuda::add")


def test_on_doubles_a_count_waits_for_the_stream_and_a_graph_counts_at_each_launch(folder, python):
    shutil.copytree(PACKAGE, folder / "rankbar")
    doubles = shutil.copy(BUILD / "python/tests/cuda_on_doubles.so", folder / "rankbar/_cuda.so")
    assert counts_in_stream_order(python(PROGRAM, doubles))


XLA_CALL = """
    import ctypes, rankbar.cuda
    from ctypes import addressof, c_int32, c_int64, c_void_p
    cuda, stream = ctypes.CDLL(sys.argv[1]), c_void_p()
    assert cuda.cudaStreamCreateWithFlags(ctypes.byref(stream), 1) == 0
    hold = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: wait_for("go"))
    kept = []
    def words(*values):  # a structure of xla_abi.hpp
        kept.append((ctypes.c_uint64 * len(values))(*values))
        return addressof(kept[-1])
    @ctypes.CFUNCTYPE(c_void_p, ctypes.POINTER(c_void_p))
    def get_stream(request): request[3] = stream.value
    pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi))
    capsule = rankbar._core.xla_handler(True)
    handler = ctypes.CFUNCTYPE(c_void_p, c_void_p)(pointer_of(capsule, None))
    def call(bar, amount):
        api = words(*[0] * 10, ctypes.cast(get_stream, c_void_p).value)
        operands = words(words(0, 0, 5 if type(amount) is c_int64 else 4, addressof(amount)))
        attributes = words(words(0, words(rankbar._core.xla_key(bar, bar.name))))
        frame = words(0, 0, api, 0, 3, 0, 0, 1, 0, operands, *[0] * 5, 0, 0, 1, 0, 0, attributes)
        assert handler(frame) is None
    with rankbar.Bar("work") as bar:
        small, large = c_int32(5003), c_int64(0)
        call(bar, small)
        assert cuda.cudaLaunchHostFunc(stream, hold, None) == 0
        call(bar, large)
        large.value = 240  # as if an earlier kernel had computed it
        assert cuda.cudaStreamSynchronize(stream) == 0
"""


def test_on_doubles_xlas_call_reads_its_amount_in_stream_order(folder, python):
    shutil.copytree(PACKAGE, folder / "rankbar")
    doubles = shutil.copy(BUILD / "python/tests/cuda_on_doubles.so", folder / "rankbar/_cuda.so")
    assert counts_in_stream_order(python(XLA_CALL, doubles))


def test_with_no_gpu_it_says_so_once_and_counts_on_the_host(python):
    program = """
        import rankbar.cuda
        with rankbar.Bar("work") as bar:
            rankbar.cuda.add(bar), rankbar.cuda.add(bar, 4)
    """
    job = python(program, CUDA_VISIBLE_DEVICES="")
    assert job.finish()["bars"][0]["count"] == 5 and len(job.lines("on the host instead")) == 1
