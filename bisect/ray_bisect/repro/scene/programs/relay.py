"""Joins standard input and output to a port of this node."""

import contextlib
import os
import socket
import sys
import threading


def send(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for chunk in iter(lambda: os.read(0, 1 << 16), b""):
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_WR)


def main() -> None:
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    threading.Thread(target=send, args=(connection,), daemon=True).start()
    with contextlib.suppress(OSError):
        for chunk in iter(lambda: connection.recv(1 << 16), b""):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
