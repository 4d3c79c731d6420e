"""Runs a task on each node, and imports Serve."""

import json
import socket

import ray
from ray import serve


@ray.remote(num_cpus=0)
def hostname():
    return socket.gethostname()


ray.init(address="auto")
tasks = [hostname.options(resources={name: 1}).remote() for name in ("on-head", "on-worker")]
print(json.dumps({"ray": ray.__version__, "hosts": ray.get(tasks), "serve": callable(serve.deployment)}))
