"""Runs one task on the worker, which shows that it listens to the present head. It is not a submitted job."""

import ray


@ray.remote(num_cpus=0, resources={"worker": 1})
def answer() -> None:
    pass


if __name__ == "__main__":
    ray.init(address="auto")
    ray.get(answer.remote())
