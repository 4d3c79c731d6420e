import time
from dataclasses import dataclass

import pytest

from ray_bisect.toolkit import Node, SceneError, known

PATIENCE_SECONDS = 4


@dataclass
class Aftermath:
    cancel: dict
    child_outlives_job: bool
    watched: float


def loops(cluster, task):
    """Whether the task's process is alive and beats again. One that does neither is an error."""
    node = next(worker for worker in cluster.workers if worker.name == task["node"])
    look = node.run(node.program("beats_again.sh", task["role"], task["pid"]), timeout=30, quiet=True)
    return {"beats": True, "gone": False}[look.stdout.strip()]


@pytest.fixture(scope="module")
def aftermath(cluster, trigger):
    worker = Node(cpus=2, resources={"worker": 2})
    cluster.start(head=Node(cpus=0, dashboard=False), workers=[worker, worker])
    seen = cluster.head.run_program("cancel_failed_parent.py", trigger, timeout=300)

    job_ended = time.monotonic()
    cluster.wait_until("the job's ordinary task is gone", lambda: not loops(cluster, seen["exit-witness"]))
    patience = PATIENCE_SECONDS + 3 * (time.monotonic() - job_ended)
    gone = cluster.watch(
        "the child is gone", lambda: not loops(cluster, seen["child"]), seconds=patience, every=1
    )
    # A node that dies takes its tasks with it, which would look like the fix.
    for node in cluster.nodes:
        if node.run(["pgrep", "--exact", "--runstates=R,S,D", "raylet"], check=False, quiet=True).status:
            raise SceneError(f"Ray has died on {node.name}, so the scene is not the report's.")
    return Aftermath(seen, child_outlives_job=not gone, watched=patience)


@known(affects="<2.23", reported_on="2.1.0", issue=30731)
def test_leak_after_job(aftermath):
    """The looping child's worker process outlives its job."""
    child = aftermath.cancel["child"]
    assert not aftermath.child_outlives_job, (
        f"the child still loops on {child['node']} (process {child['pid']}), "
        f"{aftermath.watched:.0f} s after Ray stopped the job's other task"
    )


@known(affects="all", reported_on="2.1.0", issue=30731)
def test_cancel_leaves_child(aftermath):
    """Force-cancelling a failed parent leaves its child running, with its CPU."""
    cancel = aftermath.cancel
    assert not cancel["survived"], (
        f"the child still runs {cancel['watched']:g} s after its parent was force-cancelled, "
        f"with {cancel['cpus_held']:g} CPU in use"
    )
