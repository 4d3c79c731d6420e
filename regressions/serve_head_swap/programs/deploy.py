"""Starts Serve, which makes this driver the owner of its controller, and deploys an application."""

import inspect

import ray
from ray import serve


@serve.deployment
def greet(request: object) -> str:
    return "hello"


if __name__ == "__main__":
    ray.init(address="auto", namespace="serve")
    # Where Serve has this choice, its default is to end with the driver.
    lasting = {"detached": True} if "detached" in inspect.signature(serve.start).parameters else {}
    serve.start(http_options={"host": "0.0.0.0"}, **lasting)
    serve.run(greet.bind())
