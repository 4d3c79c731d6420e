"""Serves the stand-in for Azure Resource Manager. Usage: stand_in.py SETTINGS_AS_JSON

Port 443 is Resource Manager. Port 80 gives the scene the journal, and is also the nodes' HTTP proxy:
it answers 404 to everything else and forwards nothing, so no probe for a cloud's metadata leaves a node.
"""

from __future__ import annotations

import json
import socket
import ssl
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from machine import POWER_PORT
from resource_group import Fault, Machine, ResourceGroup
from resource_manager import Reply, answer, error

NEWS_SECONDS = 1.5
POWER_SECONDS = 120


class Containers:
    """Each switch returns when machine.py has done it."""

    def switch_on(self, address: str, public_key: str, sshd: bool) -> None:
        self._tell(address, {"on": True, "public_key": public_key, "sshd": sshd})

    def switch_off(self, address: str) -> None:
        self._tell(address, {"on": False})

    def _tell(self, address: str, order: dict[str, Any]) -> None:
        deadline = time.monotonic() + POWER_SECONDS
        while True:
            try:
                line = socket.create_connection((address, POWER_PORT), POWER_SECONDS)
                break
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
        with line:
            line.sendall(json.dumps(order).encode() + b"\n")
            if line.makefile().readline() != "done\n":
                raise OSError(f"{address} did not carry out {order}")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    group: ResourceGroup
    turn = threading.Condition()
    troubles: list[str]
    """The stand-in's own failures, after which the scene proves nothing."""

    def send(self, reply: Reply) -> None:
        content = b"" if reply.body is None else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        if content:
            self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(content)


class ResourceManager(Handler):
    def serve(self) -> None:
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.turn:
            known = len(self.group.journal)
            try:
                body = json.loads(content) if content.startswith(b"{") else None
                reply = answer(self.group, self.command, self.path.partition("?")[0], body)
            except Exception as failure:
                reply = error(400, "NotInTheStandIn", f"{self.command} {self.path}: {failure!r}")
            if reply.status == 400:
                self.troubles.append(reply.body["error"]["message"])
            if len(self.group.journal) > known:
                self.turn.notify_all()
        self.send(reply)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = serve


class Journal(Handler):
    def do_GET(self) -> None:
        """/journal/N waits a moment for the journal to grow past N events."""
        route, _, known = self.path.rpartition("/")
        if route != "/journal":
            self.send(Reply(404))
            return
        group = self.group
        with self.turn:
            self.turn.wait_for(lambda: len(group.journal) > int(known), NEWS_SECONDS)
            news = {"events": group.journal[:], "listings": group.listings, "troubles": self.troubles[:]}
        self.send(Reply(200, news))


def main(settings: dict[str, Any]) -> None:
    Handler.troubles = []
    Handler.group = ResourceGroup(
        Machine(**settings["head"], running=True),
        settings["addresses"],
        Containers(),
        Fault(**settings["fault"]),
        settings["listings_per_round"],
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(settings["certificate"])
    manager = ThreadingHTTPServer(("", 443), ResourceManager)
    manager.socket = tls.wrap_socket(manager.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=manager.serve_forever, daemon=True).start()
    ThreadingHTTPServer(("", 80), Journal).serve_forever()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
