"""Runs on a node, with the Ray under test. Its last line of JSON goes back to the scene."""

import json
import socket

import ray


@ray.remote(num_cpus=1, max_restarts=-1)
class Keeper:
    def place(self) -> str:
        return socket.gethostname()


if __name__ == "__main__":
    ray.init(address="auto", namespace="scene")
    keeper = Keeper.options(name="keeper", lifetime="detached").remote()
    print(json.dumps({"node": ray.get(keeper.place.remote())}))
