import atexit
import socket

from harness import ROOT

EXAMPLES = ROOT / "examples/python"


def free_port():
    """Stays bound until the tests end, so that Linux gives it to no other socket meanwhile. Since
    it does not listen, a server that names the port can still have it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


def torchrun(ranks, *options, port=None):
    address = ["--master-addr", "127.0.0.1", "--master-port", port or free_port()]
    return ["-m", "torch.distributed.run", "--nproc-per-node", ranks, *address, *options]


def bars(status):
    return {bar["name"]: bar for bar in status["bars"]}


def brief(status):
    """Each bar's pass, count, total and state."""
    keys = ("pass", "count", "total", "state")
    return {name: tuple(bar[key] for key in keys) for name, bar in bars(status).items()}


def samples(status, name):
    return bars(status)[name]["counters"]["samples"]["count"]


def frame_at(job, function, mark):
    lines = (job.folder / "main.py").read_text().splitlines()
    [line] = [i for i, text in enumerate(lines, 1) if text.endswith(f"# {mark}")]
    return {"function": function, "file": "main.py", "line": line}


def stalled(job):
    def is_complete(status):
        groups = [group for alert in status["alerts"] for group in alert["stacks"]]
        return groups and all(group["frames"] for group in groups)

    return job.until(is_complete)["alerts"][0]
