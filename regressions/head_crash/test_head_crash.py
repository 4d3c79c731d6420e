import time
from dataclasses import dataclass

import pytest

from ray_bisect.toolkit import Node, SceneError, known

PATIENCE_SECONDS = 5


@dataclass
class Aftermath:
    counter_stopped_at: str | None
    job_status: str
    job_watched: float


def counter_has_stopped(redis, worker):
    """A counter that stands still may only be slow, so its process must be gone too."""
    before = redis.get("counter")
    gone = worker.run(["ps", "-p", redis.get("task-pid")], check=False, quiet=True).status == 1
    return gone and redis.get("counter") == before


def counter_stops(cluster, redis, worker):
    def stops_within(seconds):
        return cluster.watch(
            "the counter has stopped", lambda: counter_has_stopped(redis, worker), seconds=seconds, every=1
        )

    if stops_within(PATIENCE_SECONDS):
        return True
    # The worker may only be slow to hear the news. Once it has run a new task, it has heard.
    witness = cluster.head.run(cluster.head.program("witness.py"), timeout=300)
    if stops_within(PATIENCE_SECONDS + 2 * witness.seconds):
        return True
    before = redis.get("counter")
    cluster.wait_until("the counter still moves", lambda: redis.get("counter") != before)
    return False


@pytest.fixture(scope="module")
def aftermath(cluster, trigger, full_scale):
    redis, service = cluster.add_redis(), cluster.add_switch()
    began = time.monotonic()
    cluster.start(Node(cpus=0, storage=redis, quick_failure_detection=not full_scale), via=service)
    # The job comes before the worker, so that its driver is on the head in every release.
    job = cluster.submit("count.py", name="counting")
    job.wait_for("RUNNING")
    worker = cluster.add_worker(Node(cpus=1, resources={"worker": 1}))
    cluster.wait_until("the task counts", lambda: redis.get("counter"), timeout=180, every=0.5)
    worker.wait_for_agent()

    if trigger:
        old_head, began = cluster.head, time.monotonic()
        cluster.replace(old_head).wait_for_agent()
        cluster.wait_until(
            "the old head is listed as dead",
            lambda: cluster.dashboard.is_dead(old_head),
            timeout=300,
            every=1,
        )
    # The longer this machine took to bring up the head, the longer the head gets to mend the job's status.
    patience = PATIENCE_SECONDS + (time.monotonic() - began) / 3

    stopped_at = redis.get("counter") if counter_stops(cluster, redis, worker) else None
    if not all(map(cluster.dashboard.is_alive, cluster.nodes)):
        raise SceneError("The worker or the new head was lost too, so the scene is not the report's.")

    # From here on nothing of the job can be running: what survived is told to finish.
    redis.command("set", "finish", "now")
    cluster.watch("the job has ended", lambda: job.state().ended, seconds=patience, every=1)
    return Aftermath(stopped_at, job.state().status, patience)


@known(affects="all", needs=">=2.0", reported_on="2.2.0", issue=32454)
def test_task_stops(aftermath):
    """A task on a healthy worker stops when the head is replaced."""
    assert aftermath.counter_stopped_at is None, (
        f"the counter stopped at {aftermath.counter_stopped_at} and the task's process is gone, "
        "though its worker is still ALIVE"
    )


@known(affects=">=2.2", needs=">=2.0", reported_on="2.2.0", issue=32454)
def test_job_stays_running(aftermath):
    """A job whose driver died with the head is still shown as RUNNING."""
    assert aftermath.job_status != "RUNNING", (
        f"the job is still RUNNING with nothing left of it, after a further {aftermath.job_watched:.0f} s"
    )
