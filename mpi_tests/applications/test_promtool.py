"""Prometheus's own checker reads the file of metrics."""

import subprocess

from harness import CLOSE, NO_MPI, ROOT, bar, eventually, item, write_script


def test_promtool_accepts_the_file_whatever_the_names(folder, start):
    path = folder / "job.prom"
    steps = [["from_environment"], bar(total=10**6, bytes=list(b'a\nb\x1b"{}\\\xff'))]
    steps += [["counter", "work", 'a"\\', 3], ["gauge", "work", "loss", 2.5]]
    command = write_script(folder, 1, [*steps, ["until", "go", item(0.01)], CLOSE], NO_MPI)
    job = start(command, RANKBAR_PROMETHEUS=path)
    text = eventually(
        lambda: path.exists() and "rankbar_eta_seconds{" in (now := path.read_text()) and now,
        job.describe,
    )
    promtool = [ROOT / "build/promtool", "check", "metrics"]
    for content, accepted in ((text, True), (text.replace('\\"', '"'), False)):
        checked = subprocess.run(promtool, input=content, text=True, capture_output=True)
        assert (checked.returncode == 0) == accepted, checked.stderr
