"""Runs a script that a seed draws with `python` and with `python -m rankbar`, and compares them."""

import random
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from harness import BUILD, TIMEOUT, environment

START = """
import atexit, io, os, pickle, sys, threading, time
from tqdm import tqdm, trange
class Config:
    rate = 0.1
def square(x): return x * x
def save(name):
    with open(name, "wb") as file: pickle.dump((Config(), square), file)
"""
PARTS = [
    "print(sys.argv[1:], os.path.basename(sys.argv[0]), os.path.relpath(sys.path[0] or '.'))",
    "print(sys.orig_argv[1:2], __name__, __package__, __spec__ and __spec__.name, __doc__)",
    "print([name for name in globals() if name[:2] == '__'], type(__builtins__), type(__loader__))",
    "atexit.register(save, 'at_exit')",
    "threading.Thread(target=lambda: (threading.main_thread().join(), save('in_thread'))).start()",
    "print(sum(tqdm(range(1000), 'sum')), [x for x in tqdm('abc', disable=True)])",
    """
    with tqdm(total=7, mininterval=1000) as bar:
        print(bar.update(2), bar.update(1.5), bar.update(-1), bar.n, bar.fp == sys.stderr)
        bar.set_postfix(loss=0.12345, n=3), bar.set_description("d")
        print(bar.postfix, bar.desc, bar.format_dict["total"], len(bar))
        bar.reset(4), bar.set_postfix({"b": "x "}, a=[1])
    print(bar.n, bar.total, bar.disable, bar.update(), bar.n, bar.postfix)
    """,
    """
    for item in (bar := trange(9, mininterval=1000)):
        if item == 5: break
        print(bar.n)
    print(bar.n, bar.disable, list(bar))
    """,
    """
    class Noisy:
        def __iter__(self): print("begins"); return iter("ab")
    items = iter(tqdm(Noisy())); print("made"); print(next(items))
    items.close(); print(list(items))
    """,
    """
    log = io.StringIO()
    list(trange(3, file=log, mininterval=0, miniters=1, bar_format="{n}/{total}"))
    print(repr(log.getvalue()))
    """,
    """
    class Own(tqdm):
        def update(self, n=1): print("update", n); return super().update(n)
        def display(self, *rest, **named): print("display", self.n); return True
    list(Own(range(3), mininterval=0, miniters=1))
    """,
    "bar = tqdm(total=3, disable=True); bar.update(2)\n"
    "print(bar.n, pickle.loads(pickle.dumps(bar)).n)",
    "sys.closed_after_the_modules = list(sys.modules.values()), tqdm(total=3, disable=True)",
    "tqdm.write('written'); print('through', file=tqdm(file=sys.stdout, delay=1000).fp)",
    """
    try: tqdm(range(3), colr="red")
    except KeyError as error: print(error)
    """,
    """
    from tqdm.contrib.concurrent import process_map, thread_map
    print(process_map(square, range(4), max_workers=2), thread_map(square, range(4)))
    """,
    """
    import numpy
    with tqdm(total=numpy.int64(5)) as bar: bar.update(numpy.float32(2)); print(repr(bar.n))
    """,
    """
    import asyncio, tqdm.asyncio as parallel
    async def both(): return await parallel.tqdm.gather(asyncio.sleep(0, 1), asyncio.sleep(0, 2))
    print(asyncio.run(both()))
    """,
    """
    import logging, tqdm.contrib.logging as redirect
    with redirect.logging_redirect_tqdm():
        for item in trange(2): logging.warning("at %d", item)
    """,
]
ENDINGS = [
    "pass",
    "sys.exit(3)",
    "sys.exit('a reason')",
    "square(None)",
    "raise KeyboardInterrupt",
    "sys.stdout.flush(); os._exit(4)",
    "sys.stdout.flush(); os.kill(os.getpid(), 15)",
    "exec('def broken(:')",
    "for item in trange(3, delay=1000): raise ValueError('in a loop') from OSError(2, 'cause')",
    "sys.excepthook = lambda *error: print(error[2].tb_frame.f_code.co_name); 1 / 0",
]
END_MARK = "the end begins\n"


def draw_program(seed):
    draw = random.Random(seed)
    parts = draw.sample(PARTS, draw.randrange(1, 6))
    mark = f"sys.stderr.write({END_MARK!r})"
    code = "\n".join(map(textwrap.dedent, [START, *parts, mark, draw.choice(ENDINGS)]))
    words = draw.choice(
        [["job/main.py"], ["./job/main.py"], ["-m", "job.main"], ["job"], ["-c", code]]
    )
    return code, words + draw.choice([[], ["--epochs", "2"], ["--", "-m", "", "-h"]])


def observe(code, words, before):
    with tempfile.TemporaryDirectory(prefix="rb") as name:
        folder = Path(name)
        (folder / "job").mkdir()
        for file in ("main.py", "__main__.py"):
            (folder / "job" / file).write_text(code)
        variables = {"PYTHONPATH": BUILD / "python", "RANKBAR_DISPLAY": "off"}
        done = subprocess.run(
            [sys.executable, *before, *words],
            cwd=folder,
            env=environment(PYTHONDONTWRITEBYTECODE=1, **variables),
            capture_output=True,
            timeout=TIMEOUT,
        )
        files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    # What comes before the mark is tqdm's drawing, which rankbar replaces.
    errors = done.stderr.decode().replace(name, "").partition(END_MARK)[2]
    return files | {"exit": done.returncode, "out": done.stdout, "errors": errors}


def difference(seed):
    """An empty text if there is none."""
    code, words = draw_program(seed)
    bare, ours = (observe(code, words, before) for before in ([], ["-m", "rankbar"]))
    names = [name for name in bare.keys() | ours.keys() if bare.get(name) != ours.get(name)]
    return (
        f"seed {seed}: {[(name, bare.get(name), ours.get(name)) for name in names]}"
        if names
        else ""
    )
