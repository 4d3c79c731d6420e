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
        self._socket: socket.socket = getattr(opened, "_sock", opened)
        self._socket.settimeout(None)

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

    def send(self, chunk: bytes) -> None:
        self._socket.sendall(chunk)

    def end_input(self) -> None:
        self._shut_down(socket.SHUT_WR)

    def hang_up(self) -> None:
        """Ends `output`, from another thread."""
        self._shut_down(socket.SHUT_RDWR)

    def _shut_down(self, how: int) -> None:
        # A TLS socket's own method would stop decrypting what is still to come.
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, how)
