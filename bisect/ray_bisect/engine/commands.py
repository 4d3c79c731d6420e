"""Running one command in a container. docker-py's exec has no timeout and no output cap, so this has."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ray_bisect.engine.connection import Engine
from ray_bisect.engine.streams import Streams
from ray_bisect.model.errors import EngineError

OUTPUT_LIMIT = 1 << 20
_EXIT_STATUS_SECONDS = 10
_NOT_STARTED = (126, 127, 128)


@dataclass(frozen=True)
class Completed:
    status: int | None
    """None when the deadline passed first."""
    stdout: str
    stderr: str
    seconds: float
    began: bool = True
    """False when the engine could not start it. The output is then the engine's complaint."""

    @property
    def timed_out(self) -> bool:
        return self.status is None

    @property
    def output(self) -> str:
        return self.stdout + self.stderr


class _CappedBuffer:
    """Keeps the start and the end of a stream, where the causes and the tracebacks are."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - self._half) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def text(self) -> str:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def execute(
    engine: Engine,
    container: str,
    command: Sequence[str],
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    folder: str | None = None,
    output_limit: int = OUTPUT_LIMIT,
) -> Completed:
    """Waits at most `timeout` seconds. The Engine API cannot stop a command: a late one runs on."""
    started = time.monotonic()
    stdout, stderr = _CappedBuffer(output_limit), _CappedBuffer(output_limit)
    with engine.doing(f"run {command[0]} in a container"):
        exec_id = engine.api.exec_create(
            container, list(command), environment=dict(variables or {}), workdir=folder
        )["Id"]
        streams = Streams(engine, exec_id)
        late = threading.Event()

        def hang_up() -> None:
            late.set()
            streams.hang_up()

        deadline = threading.Timer(timeout, hang_up)
        deadline.daemon = True
        deadline.start()
        try:
            for is_error, chunk in streams.output():
                (stderr if is_error else stdout).add(chunk)
        except (OSError, ValueError) as error:
            if not late.is_set():
                raise EngineError(f"The Docker engine hung up on {command[0]}: {error}") from error
        finally:
            deadline.cancel()
        ending = {} if late.is_set() else ending_of(engine, exec_id)
    status = ending.get("ExitCode")
    began = status not in _NOT_STARTED or bool(ending.get("Pid"))
    return Completed(status, stdout.text(), stderr.text(), time.monotonic() - started, began)


def ending_of(engine: Engine, exec_id: str) -> dict[str, Any]:
    """The stream can close a moment before the engine has the status."""
    deadline = time.monotonic() + _EXIT_STATUS_SECONDS
    while time.monotonic() < deadline:
        state = engine.api.exec_inspect(exec_id)
        if not state["Running"] and state["ExitCode"] is not None:
            return dict(state)
        time.sleep(0.02)
    raise EngineError("The Docker engine closed a command's output but gave no exit status.")
