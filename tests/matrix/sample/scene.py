"""A regression whose verdicts the tests script. It starts no node, so that a real trial takes a second."""

import json
import os
import time
from pathlib import Path

import pytest
from script import AFFECTS, NEEDS

from ray_bisect.toolkit import SceneError, Untestable, known


@pytest.fixture(scope="module")
def verdict(cluster, trigger):
    """The next of this release's scripted verdicts. The last one repeats."""
    stage = Path(os.environ["SAMPLE_STAGE"])
    script = json.loads((stage / "script.json").read_text())
    name = f"{cluster.ray}" if trigger else f"control-{cluster.ray}"
    with (stage / f"{name}.runs").open("a") as runs:
        earlier = runs.tell()
        runs.write(".")
    words = script.get(name, "absent").split()
    word = words[min(earlier, len(words) - 1)]
    if word == "untestable":
        raise Untestable("no such feature yet")
    if word == "error":
        raise SceneError("the scene fell over")
    if word == "hang":
        (stage / "hanging").write_text(str(os.getpid()))
        time.sleep(300)
    return word


@known(affects=AFFECTS, needs=NEEDS, reported_on="2.1.0")
def test_scripted(verdict):
    assert verdict == "absent", "it showed"


@known(needs=NEEDS)
def test_never(verdict):
    assert verdict in ("absent", "present")


def test_without_a_cluster():
    assert AFFECTS
