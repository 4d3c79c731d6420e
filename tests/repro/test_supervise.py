"""The program that runs a repro inside a node. It needs no Ray, so here it runs on the host."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ray_bisect import repro

PROGRAM = Path(repro.__file__).parent / "scene" / "programs" / "supervise.py"


@pytest.fixture
def supervise(tmp_path):
    def supervise(script, timeout=60, patterns=()):
        order = {"command": ["sh", "-c", script], "timeout": timeout, "patterns": patterns, "limit": 1000}
        order |= {"keep": False, "log": str(tmp_path / "log")}
        program = [sys.executable, PROGRAM, json.dumps(order)]
        return json.loads(subprocess.run(program, capture_output=True, check=True, timeout=90).stdout)

    return supervise


def test_both_streams_in_order_and_the_signal(supervise):
    run = supervise("echo one; echo two >&2; echo three; kill -TERM $$")
    assert (run["status"], run["output"], run["cut"]) == (-15, "one\ntwo\nthree\n", False)


def test_a_daemon_that_holds_the_output_open_is_no_hang(supervise):
    assert supervise("sleep 200 & echo started")["status"] == 0


def test_endless_output_is_capped_and_ends_at_the_timeout(supervise):
    run = supervise("yes", timeout=0.3)
    assert (run["status"], run["cut"]) == (None, True)
    assert len(run["output"]) < 1100


def test_patterns_are_found_in_the_part_that_is_dropped(supervise):
    run = supervise("seq 200000; echo needle; seq 200000", patterns=["^nee.le$", "^eedle", "^0"])
    assert "needle" not in run["output"]
    assert run["matches"] == {"^nee.le$": "needle", "^eedle": None, "^0": None}
