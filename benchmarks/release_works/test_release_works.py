"""The least that any release must do in a cluster. `absent` means that it works."""

import json

import pytest

from ray_bisect.toolkit import Node


@pytest.fixture(scope="module")
def seen(cluster):
    head, worker = (Node(cpus=1, resources={name: 1}) for name in ("on-head", "on-worker"))
    cluster.start(head=head, workers=[worker])
    answer = cluster.head.run_program("touch_each_node.py", timeout=180)
    ask = ["curl", "--silent", "--fail", "--max-time", "10", "http://127.0.0.1:8265/api/version"]
    version = cluster.wait_until("the Jobs API answers", lambda: cluster.head.run(ask, check=False).stdout)
    return {**answer, "jobs_api": json.loads(version)["ray_version"]}


def test_unusable(cluster, seen):
    """A node runs no task, Serve is missing, or the cluster is not the release that was asked for."""
    ray = str(cluster.ray)
    assert seen == {"ray": ray, "hosts": ["head", "worker-1"], "serve": True, "jobs_api": ray}
