"""Looking at a condition until it holds."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def poll(condition: Callable[[], T | None], *, seconds: float, every: float) -> T | None:
    """The condition's first true value, or None if a look taken after `seconds` still finds none."""
    deadline = time.monotonic() + seconds
    while True:
        last_look = time.monotonic() >= deadline
        if seen := condition():
            return seen
        if last_look:
            return None
        time.sleep(max(0.0, min(every, deadline - time.monotonic())))
