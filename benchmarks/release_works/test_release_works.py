"""The least that any release must do in a cluster. `absent` means that it works."""

import pytest

from ray_bisect.toolkit import Node


@pytest.fixture(scope="module")
def seen(cluster):
    head, worker = (Node(cpus=1, resources={name: 1}, dashboard=False) for name in ("on-head", "on-worker"))
    cluster.start(head=head, workers=[worker])
    return cluster.head.run_program("touch_each_node.py", timeout=180)


def test_unusable(cluster, seen):
    """A node runs no task, Serve is missing, or the cluster is not the release that was asked for."""
    ray = str(cluster.ray)
    assert seen == {"ray": ray, "hosts": ["head", "worker-1"], "serve": True}
