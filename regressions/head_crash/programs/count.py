"""The job: one task, on a worker, counts in Redis until it finds the key `finish` there."""

import os
import time

import ray
import redis


@ray.remote(num_cpus=1, max_calls=1)
def count() -> None:
    store = redis.Redis("redis")
    store.set("task-pid", os.getpid())
    while not store.exists("finish"):
        store.incr("counter")
        time.sleep(0.2)


if __name__ == "__main__":
    ray.init(address="auto")
    ray.get(count.remote())
