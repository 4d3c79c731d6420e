"""A task that grows slowly enough for Ray's memory monitor to be quicker than the kernel."""

import time

import ray


@ray.remote(max_retries=0)
def eat():
    meals = []
    while True:
        meals.append(b"x" * (4 << 20))
        time.sleep(0.06)


ray.init(address="auto")
ray.get(eat.remote())
