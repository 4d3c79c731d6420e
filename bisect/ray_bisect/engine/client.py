"""docker-py's client, mended where it would wait for ever or use the wrong credentials."""

from typing import Any

import docker
import requests
from requests.adapters import BaseAdapter

from ray_bisect.engine.address import tls_settings
from ray_bisect.engine.ssh import SshAdapter

_CONNECTIONS = 64


class Client(docker.APIClient):
    def __init__(self, address: str, timeout: int) -> None:
        self._ssh = SshAdapter(address, _CONNECTIONS) if address.startswith("ssh://") else None
        super().__init__(
            # To docker-py, our ssh connections are Unix sockets.
            "unix:///ssh" if self._ssh else address,
            timeout=timeout,
            tls=tls_settings(address) or False,
            max_pool_size=_CONNECTIONS,
        )

    def get_adapter(self, url: str) -> BaseAdapter:
        return self._ssh or super().get_adapter(url)

    def request(self, *arguments: Any, **options: Any) -> requests.Response:
        # Attaching is sent with no timeout.
        options.setdefault("timeout", self.timeout)
        # REQUESTS_CA_BUNDLE, which is meant for the web, would beat the engine's own authority.
        options.setdefault("verify", self.verify or False)
        return super().request(*arguments, **options)

    def _disable_socket_timeout(self, socket: object) -> None:
        """A copy out of a container keeps its timeout."""

    def _set_auth_headers(self, headers: object) -> None:
        """Our builds pull nothing. They would send every registry's password, and fail on a broken helper."""
