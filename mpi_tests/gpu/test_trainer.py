"""The example trainer on two ranks, which may share a GPU. Needs nothing but Python.

Usage: test_trainer.py PROGRAM
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NO_GPU = 77


def start(program, folder, rank, files):
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("RANKBAR_", "SLURM_"))}
    variables |= {"RANK": str(rank), "WORLD_SIZE": "2", "RANKBAR_STATUS": f"{folder}/status.json"}
    variables |= {"NCCL_HOSTID": f"rank{rank}", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([program, f"{folder}/id", *files], env=variables, **pipes)


def check_the_manual():
    source = (ROOT / "examples/nccl_trainer/trainer.cu").read_text()
    code = re.search(r"```cpp\n(.*?)```", (ROOT / "docs/gpu.md").read_text(), re.S)[1]
    for line in code.splitlines():
        assert line.split("//")[0].strip() in source, f"the example does not have: {line}"


def main(program):
    check_the_manual()
    files = sorted(ROOT.glob("lib/*/*.?pp"))
    with tempfile.TemporaryDirectory() as folder:
        ranks = [start(program, folder, rank, files) for rank in range(2)]
        try:
            said = [rank.communicate(timeout=120)[0] for rank in ranks]
        finally:
            for rank in ranks:
                rank.kill()
        print(*said, sep="")
        if re.search("CUDA: (no CUDA-capable|CUDA driver version is insufficient)", said[0]):
            return NO_GPU
        assert [rank.returncode for rank in ranks] == [0, 0]
        status = json.loads(Path(folder, "status.json").read_text())
    lines = sum(file.read_bytes().count(b"\n") for file in files)
    assert (status["state"], status["bars"][0]["count"]) == ("done", lines), status
    losses = [float(loss) for loss in re.findall(r"step \d+: loss (\S+)", said[0])]
    assert losses[0] > 5.5 and min(losses) < 3, losses  # a uniform guess: ln 256 = 5.5
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
