"""A task's error should reach the caller even if its class does not let `args` be set."""

import ray


class Frozen(Exception):
    @property
    def args(self):
        return ("frozen",)


@ray.remote
def fail() -> None:
    raise Frozen


ray.init(num_cpus=1, include_dashboard=False)
try:
    ray.get(fail.remote())
except Frozen:
    print("the caller got it")
