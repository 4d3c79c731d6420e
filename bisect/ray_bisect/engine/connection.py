"""A connection to one Docker engine, with its failures put into words."""

import contextlib
import os
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import docker
import docker.errors
import docker.utils
import requests
import urllib3
from docker.context import Context, ContextAPI

from ray_bisect.model.errors import EngineError, UsageError

LABEL = "ray-bisect"
"""On everything that we create in an engine. Its value says what the thing is for."""

_REQUEST_SECONDS = 60
_CONNECTIONS = 64
_FAILURES = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


class Engine:
    """Connects on first use. Without a URL, it is the engine that the `docker` command would use."""

    def __init__(self, url: str | None = None) -> None:
        self.url = url

    @property
    def name(self) -> str:
        named = self.url or os.environ.get("DOCKER_HOST")
        return named or (str(context.Host) if (context := _context()) else "unix:///var/run/docker.sock")

    @cached_property
    def client(self) -> docker.DockerClient:
        try:
            docker.utils.parse_host(self.name)
        except (docker.errors.DockerException, ValueError):
            raise UsageError(
                f"{self.name!r} is not the address of a Docker engine. "
                "Write one such as unix:///var/run/docker.sock, tcp://HOST:2376 or ssh://USER@HOST."
            ) from None
        with self.doing("connect"):
            context = _context()
            settings = docker.utils.kwargs_from_env({**os.environ, "DOCKER_HOST": self.name})
            if context and context.Host == self.name and context.TLSConfig:
                settings["tls"] = context.TLSConfig
            return docker.DockerClient(
                **settings,
                timeout=_request_seconds(),
                max_pool_size=_CONNECTIONS,
                use_ssh_client=self.name.startswith("ssh://"),
            )

    @property
    def api(self) -> docker.APIClient:
        return self.client.api

    @cached_property
    def info(self) -> dict[str, Any]:
        with self.doing("describe itself"):
            return dict(self.client.info())

    @property
    def architecture(self) -> str:
        """As wheels spell it: `x86_64` or `aarch64`."""
        reported = str(self.info["Architecture"])
        return {"amd64": "x86_64", "arm64": "aarch64"}.get(reported, reported)

    @contextlib.contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Turns docker-py's failures into an EngineError. `what` completes "the engine could not"."""
        try:
            yield
        except _FAILURES as error:
            raise EngineError(self._explain(what, error)) from error

    def _explain(self, what: str, error: Exception) -> str:
        if isinstance(error, docker.errors.APIError):
            return f"The Docker engine could not {what}: {error.explanation or error}"
        text = str(error)
        if "PermissionError" in text:
            return (
                f"No permission to use the Docker engine at {self.name}. "
                "Join the docker group and log in again, or set DOCKER_HOST to an engine of your own."
            )
        if "timed out" in text.lower():
            return f"The Docker engine at {self.name} did not answer in time when asked to {what}."
        if isinstance(error, requests.ConnectionError) or "server API version" in text:
            return f"No Docker engine answers at {self.name}. Start Docker, or set DOCKER_HOST."
        return f"The Docker engine at {self.name} could not {what}: {text}"


def _request_seconds() -> int:
    given = os.environ.get("DOCKER_CLIENT_TIMEOUT") or str(_REQUEST_SECONDS)
    if not given.isdecimal() or not int(given):
        raise UsageError(f"DOCKER_CLIENT_TIMEOUT must be a whole number of seconds, not {given!r}.")
    return int(given)


def _context() -> Context | None:
    """Docker Desktop and rootless installs select their socket through a context."""
    with contextlib.suppress(docker.errors.DockerException, OSError, ValueError):
        name = os.environ.get("DOCKER_CONTEXT")
        context = ContextAPI.get_context(name) if name else ContextAPI.get_current_context()
        if context is not None and context.Name != "default":
            return context
    return None
