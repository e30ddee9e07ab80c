"""Is loaded by the programs that the package's tests start, to avoid a crash of torch's at exit.

After a collective, one of gloo's threads takes the GIL to free the tensors. If that thread gets a
core only once Python has begun to shut down, the process aborts, with or without rankbar. Calling
`destroy_process_group` does not help while a DDP model keeps the group alive. See
https://github.com/pytorch/pytorch/pull/179291.
"""

import atexit
import os
import sys
import time


def is_runnable(thread):
    """rankbar's own threads are left out: the tests must show that they need no such help."""
    try:
        with open(f"/proc/self/task/{thread}/stat", "rb") as stat:
            name, _, fields = stat.read().rpartition(b") ")
    except OSError:  # the thread has ended
        return False
    return fields.startswith(b"R") and b"(rankbar" not in name


@atexit.register
def wait_for_gloo():
    if "torch.distributed" not in sys.modules:
        return
    others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        time.sleep(0.01)  # a thread that waits for the GIL becomes runnable
        if not any(map(is_runnable, others)):
            return
