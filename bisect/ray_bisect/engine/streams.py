"""The streams of a command that runs in a container."""

import contextlib
import socket
import struct
from collections.abc import Iterator
from typing import Any

from ray_bisect.engine.connection import Engine

_HEADER = struct.Struct(">BxxxL")
_STDERR = 2
_CHUNK = 1 << 16


class Streams:
    """Starts an exec. docker-py's own reader loses any output that arrives with the HTTP headers."""

    def __init__(self, engine: Engine, exec_id: str, *, terminal: bool = False) -> None:
        self._terminal = terminal
        opened: Any = engine.api.exec_start(exec_id, tty=terminal, socket=True)
        self._response = opened._response
        self._reader = self._response.raw._fp.fp
        # Over a Unix socket, docker-py hands back a read-only file around the socket.
        self.socket = getattr(opened, "_sock", opened)
        self.socket.settimeout(None)

    def output(self) -> Iterator[tuple[bool, bytes]]:
        """Each chunk, and whether it is of standard error, until the command ends."""
        try:
            if self._terminal:
                yield from ((False, chunk) for chunk in iter(lambda: self._reader.read1(_CHUNK), b""))
            while len(header := self._reader.read(_HEADER.size)) == _HEADER.size:
                stream, size = _HEADER.unpack(header)
                yield stream == _STDERR, self._reader.read(size)
        finally:
            self._response.close()

    def hang_up(self) -> None:
        """Ends `output`, from another thread."""
        with contextlib.suppress(OSError):
            if tunnel := getattr(self.socket, "proc", None):
                tunnel.terminate()
            else:
                self.socket.shutdown(socket.SHUT_RDWR)
