"""HTTP from inside a container, since a sealed network cannot be reached from the host."""

import json
from dataclasses import dataclass
from typing import Any

from ray_bisect.engine import Completed

_CURL_TIMED_OUT = 28


@dataclass(frozen=True)
class Response:
    status: int | None
    """None when no answer came. `text` then says why."""
    text: str
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    def json(self) -> Any:
        return json.loads(self.text)

    def __str__(self) -> str:
        return f"{self.status or 'no answer'}: {self.text.strip()[-300:]}"


def request_command(method: str, url: str, body: object, timeout: float) -> list[str]:
    command = ["curl", "--silent", "--show-error", "--globoff", "--noproxy", "*", "--request", method]
    if body is not None:
        command += ["--header", "Content-Type: application/json", "--data-raw", json.dumps(body)]
    return [*command, "--max-time", f"{timeout:g}", "--write-out", "\n%{http_code}", "--url", url]


def read_response(done: Completed) -> Response:
    if done.status != 0:
        return Response(None, done.stderr.strip(), timed_out=done.status == _CURL_TIMED_OUT)
    text, _, status = done.stdout.rpartition("\n")
    return Response(int(status), text)
