"""Usage: delay.py TAP TAP SECONDS

Makes two tap devices, and carries frames between them in a child process. Each UDP datagram takes
from half to one and a half times SECONDS, so some overtake others. Not every kernel has netem.
"""

import contextlib
import fcntl
import heapq
import os
import random
import select
import struct
import sys
import time

TUNSETIFF, TAP_WITHOUT_HEADER = 0x400454CA, 0x1002


def make_tap(name: str) -> int:
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, TUNSETIFF, struct.pack("16sH22x", name.encode(), TAP_WITHOUT_HEADER))
    return tap


def carry(taps: list[int], seconds: float) -> None:
    under_way: list[tuple[float, int, bytes]] = []
    while True:
        wait = max(0, under_way[0][0] - time.monotonic()) if under_way else None
        for tap in select.select(taps, [], [], wait)[0]:
            frame = os.read(tap, 65536)
            is_udp = frame[12:14] == b"\x08\x00" and frame[23] == 17
            delay = seconds * random.uniform(0.5, 1.5) if is_udp else 0
            heapq.heappush(under_way, (time.monotonic() + delay, taps[tap == taps[0]], frame))
        while under_way and under_way[0][0] <= time.monotonic():
            _, tap, frame = heapq.heappop(under_way)
            with contextlib.suppress(OSError):  # the device is not up yet
                os.write(tap, frame)


if __name__ == "__main__":
    ends = [make_tap(name) for name in sys.argv[1:3]]
    if os.fork() == 0:
        carry(ends, float(sys.argv[3]))
