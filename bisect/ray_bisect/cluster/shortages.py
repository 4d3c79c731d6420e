"""Whether a container has run short of something, which makes whatever happened in it no evidence."""

import re
from pathlib import Path

VITALS = (Path(__file__).with_name("programs") / "vitals.sh").read_text(encoding="utf-8")

# From 2.2 Ray kills workers itself, before the kernel would. A scene may ask for that at a lower share.
_RAYS_MONITOR = re.compile(r"above threshold, used: (\d+), .*total bytes: (\d+)")
_FULL_SHARE = 0.9
_LEAST_FREE_BYTES = 16 << 20


def shortage(vitals: str) -> str | None:
    """From the output of VITALS. The answer completes "the node ran out of"."""
    near_the_limit = (int(used) >= _FULL_SHARE * int(total) for used, total in _RAYS_MONITOR.findall(vitals))
    if re.search(r"^oom_kill [1-9]", vitals, re.MULTILINE) or any(near_the_limit):
        return "memory"
    if re.search(r"^refused_forks [1-9]", vitals, re.MULTILINE):
        return "processes"
    free = re.search(r"^free_blocks (\d+) of (\d+)", vitals, re.MULTILINE)
    if free and int(free[1]) * int(free[2]) < _LEAST_FREE_BYTES:
        return "disk (free some on the Docker engine, as `bisect clean` does)"
    return None
