"""Leaves an actor named `keeper` on a node that has a CPU."""

import ray


@ray.remote(num_cpus=1)
class Keeper:
    def ping(self) -> None:
        pass


if __name__ == "__main__":
    ray.init(address="auto", namespace="test")
    keeper = Keeper.options(name="keeper", lifetime="detached").remote()
    ray.get(keeper.ping.remote())
    print("the keeper is up")
