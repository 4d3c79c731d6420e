"""Usage: one_task.py SECONDS|gate. A job with one task, which sleeps, or waits until the gate is opened.

At the gate, the driver also starts as many idle actors as it is asked for. Each takes up a port.
"""

import os
import socket
import sys
import time
from pathlib import Path

import ray

AT_GATE, OPEN, WANTED = Path("/tmp/at-gate"), Path("/tmp/gate-open"), Path("/tmp/actors-wanted")


@ray.remote(num_cpus=0, resources={"slot": 1})
def task(until: str) -> None:
    if until != "gate":
        time.sleep(float(until))
        return
    AT_GATE.touch()
    while not OPEN.exists():
        time.sleep(0.1)


@ray.remote(num_cpus=0)
class Idler:
    pass


def main(until: str) -> None:
    print(f"the driver is process {os.getpid()} on {socket.gethostname()}")
    ray.init(address="auto")
    print("the driver is past ray.init()")
    result = task.remote(until)
    idlers = []
    while until == "gate" and not ray.wait([result], timeout=0.2)[0]:
        if WANTED.exists() and len(idlers) < len(WANTED.read_text()):
            idlers.append(Idler.remote())
    ray.get(result)


if __name__ == "__main__":
    main(sys.argv[1])
