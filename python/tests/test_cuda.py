"""rankbar.cuda on the doubles of the C++ tests, and on a real GPU if there is one."""

import ctypes
import shutil

import pytest
from consumers import cache_of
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


@pytest.fixture
def real_runtime():
    """Its path, and whether it has a GPU."""
    path = cache_of(BUILD)["CUDA_cudart_LIBRARY"]
    return path, ctypes.CDLL(path).cudaGetDeviceCount(ctypes.byref(ctypes.c_int())) == 0


def counts_in_stream_order(job):
    assert job.until_count(5003)["bars"][0]["count"] == 5003
    job.release()
    return job.finish()["bars"][0]["count"] == 5243 and not job.lines("cuda::add")


def test_on_doubles_a_count_waits_for_the_stream_and_a_graph_counts_at_each_launch(folder, python):
    shutil.copytree(PACKAGE, folder / "rankbar")
    doubles = shutil.copy(BUILD / "python/tests/cuda_on_doubles.so", folder / "rankbar/_cuda.so")
    assert counts_in_stream_order(python(PROGRAM, doubles))


def test_on_a_real_gpu(python, real_runtime):
    path, has_gpu = real_runtime
    if not has_gpu:
        pytest.skip("there is no GPU")
    assert counts_in_stream_order(python(PROGRAM, path))


def test_with_no_gpu_it_says_so_once_and_counts_on_the_host(python):
    program = """
        import rankbar.cuda
        with rankbar.Bar("work") as bar:
            rankbar.cuda.add(bar), rankbar.cuda.add(bar, 4)
    """
    job = python(program, CUDA_VISIBLE_DEVICES="")
    assert job.finish()["bars"][0]["count"] == 5 and len(job.lines("on the host instead")) == 1
