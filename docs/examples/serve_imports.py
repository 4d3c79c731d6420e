"""Serve should import, and its deployments should survive pickling, whichever pydantic is installed."""

from ray import cloudpickle, serve


@serve.deployment
def greet() -> str:
    return "hello"


assert cloudpickle.loads(cloudpickle.dumps(greet)).name == "greet"
