"""Which engine is meant, and how to prove ourselves to it, as the `docker` command decides."""

import os

import docker.errors
import docker.utils
from docker.context import Context, ContextAPI
from docker.context.config import get_current_context_name
from docker.tls import TLSConfig

from ray_bisect.model.errors import UsageError

_DEFAULT = "unix:///var/run/docker.sock"


def engine_address(url: str | None) -> str:
    address = url or os.environ.get("DOCKER_HOST") or _address_of_the_context()
    try:
        docker.utils.parse_host(address)
    except (docker.errors.DockerException, ValueError):
        # docker-py refuses any address with a password, so only this message could show one.
        _, has_user, host = address.rpartition("@")
        raise UsageError(
            f"{'...@' * bool(has_user) + host!r} is not the address of a Docker engine. Write one such as "
            f"{_DEFAULT}, tcp://HOST:2376 or ssh://USER@HOST, with no password."
        ) from None
    return address


def tls_settings(address: str) -> TLSConfig | None:
    if address.startswith(("unix:", "ssh:")):
        return None
    if (context := _context()) and context.Host == address and context.TLSConfig:
        return context.TLSConfig
    return docker.utils.kwargs_from_env().get("tls")


def _address_of_the_context() -> str:
    """Docker Desktop and rootless installs select their socket through a context."""
    if (name := _context_name()) == "default":
        return _DEFAULT
    if (context := _context()) is None or not context.Host:
        # Falling back would run the trials on an engine that the user did not mean.
        raise UsageError(f"The Docker context {name!r} is missing or damaged. See `docker context ls`.")
    return str(context.Host)


def _context_name() -> str:
    return os.environ.get("DOCKER_CONTEXT") or get_current_context_name() or "default"


def _context() -> Context | None:
    try:
        return ContextAPI.get_context(_context_name())
    except Exception:
        # docker-py raises a bare Exception for a damaged one.
        return None
