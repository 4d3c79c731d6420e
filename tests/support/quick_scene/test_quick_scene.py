"""A scene on real containers that starts no Ray, so that the machinery can be tested in seconds.

QUICK_SCENE, on the host, says what else it should do.
"""

import os
from pathlib import Path

import pytest

from ray_bisect.toolkit import Node, Untestable, known


@pytest.fixture(scope="module")
def version(cluster, trigger):
    twist, _, detail = os.environ.get("QUICK_SCENE", "").partition(":")
    node = cluster.add_node("head")
    found = node.run_program("installed_version.py")
    if twist == "wait" and detail == str(cluster.ray) and not Path("waiting").exists():
        Path("waiting").touch()
        node.run(["sleep", "600"], timeout=600)
    if twist == "wait-once" and not Path("waiting").exists():
        Path("waiting").touch()
        node.run(["sleep", detail], timeout=int(detail) + 5)
    if twist == "restarted-from-outside":
        cluster.sandbox.engine.api.restart(node.id, timeout=0)
    if twist == "out-of-memory":
        cluster.add_node("small", Node(memory_mb=50)).run(["python", "-c", "b'x' * 10**8"], check=False)
    if twist == "cannot-exec":
        node.run("true", folder="/nowhere", check=False)
    if twist == "ray-fails-once" and not Path("broke").exists():
        Path("broke").touch()
        cluster.add_node("other", Node(start_args=["--port=-"])).start_ray()
    if twist == "killed-from-outside":
        cluster.sandbox.engine.api.kill(node.id)
    if twist == "breaks-once" and not Path("broke").exists():
        Path("broke").touch()
        raise AssertionError("an assertion while setting the scene")
    if twist == "too-old":
        raise Untestable("the feature is not there yet")
    return found if trigger or twist == "bad-control" else [0, 0]


@known(affects=">=2.23", reported_on="2.23.0")
def test_is_recent(version):
    """Stands for a bug that came with 2.23.0."""
    assert version < [2, 23], f"it is {version}"
