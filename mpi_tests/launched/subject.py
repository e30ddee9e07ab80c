"""As subject.c."""

import os
import signal
import sys
import time

lines, code, *caught = map(int, sys.argv[1:])


def note(number, frame):
    with open("signals", "a") as file:
        file.write(f"{number:02}\n")


def print_steps(steps):
    for step in steps:
        print("step", step)
    print("note", flush=True)


for number in caught:
    signal.signal(number, note)
print_steps(range(lines // 2))
open("ready", "w").close()
while not os.path.exists("go"):
    time.sleep(0.005)
print_steps(range(lines // 2, lines))
sys.exit(code)
