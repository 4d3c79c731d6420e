"""Usage: forward.py TARGET_FILE PORT... Passes each new TCP connection on to the address in the file."""

from __future__ import annotations

import contextlib
import socket
import sys
import threading
from pathlib import Path

CONNECT_SECONDS = 10


def pump(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(1 << 16):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def forward(client: socket.socket, target_file: Path, port: int) -> None:
    with client, contextlib.suppress(OSError):
        server = socket.create_connection((target_file.read_text().strip(), port), CONNECT_SECONDS)
        with server:
            server.settimeout(None)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=pump, args=(server, client))
            replies.start()
            pump(client, server)
            replies.join()


def serve(listener: socket.socket, target_file: Path) -> None:
    while True:
        client, _ = listener.accept()
        threading.Thread(target=forward, args=(client, target_file, listener.getsockname()[1])).start()


def main(target_file: Path, ports: list[int]) -> None:
    for listener in [socket.create_server(("", port)) for port in ports]:
        threading.Thread(target=serve, args=(listener, target_file)).start()


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(port) for port in sys.argv[2:]])
