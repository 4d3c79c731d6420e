"""The driver: force-cancels a parent task whose child loops for ever, and reports what became of the child.

Two witnesses loop in the same way and belong to the driver. One is cancelled just after the parent, and
the other is left for the end of the job. Ray stops both on every release, so they show how long that takes.
"""

from __future__ import annotations

import json
import os
import select
import socket
import sys
import time
from pathlib import Path
from typing import Any

import ray

DEADLINE_SECONDS = 90
PATIENCE_SECONDS = 2


@ray.remote(max_retries=0)
def loop_for_ever(role: str, driver: tuple[str, int]) -> None:
    record = Path("/tmp", role + ".beats")
    # Before it is announced, since it may be cancelled at once.
    record.touch()
    with socket.create_connection(driver) as line:
        line.sendall(
            json.dumps({"role": role, "node": socket.gethostname(), "pid": os.getpid()}).encode() + b"\n"
        )
        while True:
            with record.open("a") as beats:
                beats.write(".")
            time.sleep(0.1)


@ray.remote
def fail_at_once() -> None:
    raise RuntimeError("this child fails on purpose")


@ray.remote(max_retries=0)
def parent(with_failing_child: bool, driver: tuple[str, int]) -> None:
    children = [loop_for_ever.remote("child", driver)]
    if with_failing_child:
        children.append(fail_at_once.remote())
    ray.get(children)


class Loops:
    """Each loop holds a connection to the driver for as long as it runs."""

    def __init__(self) -> None:
        self._server = socket.socket()
        self._server.bind((ray.util.get_node_ip_address(), 0))
        self._server.listen()
        self._server.settimeout(DEADLINE_SECONDS)
        self._lines: dict[str, socket.socket] = {}
        self.address = self._server.getsockname()
        self.places: dict[str, Any] = {}

    def wait_for_one(self) -> None:
        line, _ = self._server.accept()
        place = json.loads(line.makefile().readline())
        self._lines[place["role"]] = line
        self.places[place["role"]] = place

    def ends_within(self, role: str, seconds: float) -> bool:
        return bool(select.select([self._lines[role]], [], [], seconds)[0])


def main(with_failing_child: bool) -> None:
    ray.init(address="auto")
    loops = Loops()
    # The witnesses start first, so that neither takes over the process of the parent, which owns the child.
    witness = loop_for_ever.options(num_cpus=0, resources={"worker": 1})
    witnesses = {role: witness.remote(role, loops.address) for role in ("cancel-witness", "exit-witness")}
    for _ in witnesses:
        loops.wait_for_one()

    family = parent.remote(with_failing_child, loops.address)
    loops.wait_for_one()
    if with_failing_child and not ray.wait([family], timeout=DEADLINE_SECONDS)[0]:
        sys.exit("The parent did not fail, though its child did.")

    cancelled = time.monotonic()
    ray.cancel(family, force=True)
    ray.cancel(witnesses["cancel-witness"], force=True)
    if not loops.ends_within("cancel-witness", DEADLINE_SECONDS):
        sys.exit("The cluster does not even cancel an ordinary task.")
    patience = PATIENCE_SECONDS + 5 * (time.monotonic() - cancelled)
    survived = not loops.ends_within("child", patience)
    held = ray.cluster_resources()["CPU"] - ray.available_resources().get("CPU", 0)
    print(
        json.dumps({"survived": survived, "cpus_held": held, "watched": round(patience, 1), **loops.places})
    )


if __name__ == "__main__":
    main(with_failing_child=sys.argv[1] == "True")
