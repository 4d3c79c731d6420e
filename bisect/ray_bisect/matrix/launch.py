"""`bisect matrix`: runs a plan in a pytest of its own, under pytest-xdist."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import pytest

from ray_bisect.matrix.order import MatrixOrder
from ray_bisect.matrix.scoreboard import Scoreboard
from ray_bisect.model.results import Result
from ray_bisect.trial.pytest_run import pytest_variables

_POLL_SECONDS = 0.25
_GRACE_SECONDS = 5


def run_matrix(order: MatrixOrder, jobs: int, on_result: Callable[[Result], None]) -> Result:
    """The reports are in the order's folder on return. After Ctrl-C the result is partial."""
    assert order.folder
    board = Scoreboard(order.folder)
    board.open()
    board.post(order.unrun)
    log = order.folder / "pytest.log"
    partial, failure = False, None
    try:
        status = _run_pytest(order, jobs, log, board, on_result) if order.plan.scenes else 0
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            failure = f"The matrix's pytest run ended with {status}. See {log}."
    except KeyboardInterrupt:
        partial = True
    return board.close(partial=partial, failure=failure) or order.unrun


def _run_pytest(order: MatrixOrder, jobs: int, log: Path, board: Scoreboard, on_result: Callable[[Result], None]) -> int:
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        order.save(scratch / "matrix")
        (scratch / "pytest.ini").write_text("[pytest]\n")
        lifeline, held = os.pipe()
        stack.callback(os.close, lifeline)
        stack.callback(os.close, held)
        process = subprocess.Popen(
            [
                *(sys.executable, "-P", "-m", "pytest", "-v", "-c", scratch / "pytest.ini"),
                *("-p", "xdist.plugin", "-p", "ray_bisect.matrix.plugin", "-p", "no:cacheprovider"),
                *("-n", str(min(jobs, len(order.plan.scenes)))),
                *(f"--ray-order={scratch / 'matrix'}", f"--ray-lifeline={lifeline}", scratch / "matrix"),
            ],
            # xdist starts its workers without -P, and a user's file must not shadow a module there either.
            env={**pytest_variables(), "PYTHONSAFEPATH": "1"},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context(log.open("wb")),
            stderr=subprocess.STDOUT,
            pass_fds=[lifeline],
            start_new_session=True,
        )
        stack.callback(_stop, process)
        seen = None
        while process.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            if (stamp := board.stamp()) != seen and (result := board.read()):
                seen = stamp
                on_result(result)
        return process.returncode


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is not None:
        return
    os.killpg(process.pid, signal.SIGINT)
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
