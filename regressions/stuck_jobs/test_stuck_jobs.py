import re
import time
from dataclasses import dataclass

import pytest

from ray_bisect.toolkit import Node, SceneError, known

FEW_PORTS = range(10002, 10008)
REPORTED_PORTS = range(10002, 10021)
PATIENCE_SECONDS = 5
NO_PORT = "No available ports"


@dataclass
class Aftermath:
    jobs: int
    stuck: list[str]
    refused: list[str]
    watched: float


def node(cpus, ports, narrow):
    """It runs one job's task at a time. In the control it has Ray's default range of 10,000 ports."""
    limits = [f"--min-worker-port={ports[0]}", f"--max-worker-port={ports[-1]}"] if narrow else []
    return Node(cpus=cpus, resources={"slot": 1}, start_args=limits)


def free_ports(node, ports):
    listening = node.run(["ss", "-Hltn"], quiet=True).stdout
    return len(set(ports) - {int(port) for port in re.findall(r":(\d+)\s", listening)})


def has_connected(job):
    return "past ray.init()" in job.logs()


def waits_for_a_port(cluster, job):
    driver = re.search(r"driver is process (\d+) on (\S+)", job.logs())
    if not driver:
        return False
    place = next(node for node in cluster.nodes if node.name == driver[2])
    asked = place.run(place.program("asked_for_port.sh", driver[1]), check=False, quiet=True).status == 0
    return asked and not has_connected(job)


def two_jobs(cluster, narrow):
    """The first job leaves one port free. The second one's supervisor takes it, and its driver gets none."""
    # With no CPUs Ray starts no idle workers, whose ports would come and go.
    cluster.start(node(0, FEW_PORTS, narrow))
    head = cluster.head
    first = cluster.submit("one_task.py", "gate", name="first")
    cluster.wait_until(
        "its task is at the gate", lambda: head.read("/tmp/at-gate") is not None, timeout=300, every=1
    )
    if narrow:
        # Ray's own share of the ports is counted, not assumed. Idle actors take what is spare.
        head.put(b"." * (free_ports(head, FEW_PORTS) - 1), "/tmp/actors-wanted")
        cluster.wait_until("one port is left", lambda: free_ports(head, FEW_PORTS) == 1, timeout=180, every=1)

    second = cluster.submit("one_task.py", 0, name="second")
    second.wait_for("RUNNING", "FAILED")
    cluster.wait_until(
        "the second driver has asked for a port",
        lambda: second.state().ended or has_connected(second) or waits_for_a_port(cluster, second),
        timeout=180,
        every=1,
    )
    if narrow and has_connected(second):
        raise SceneError("The second driver got a port, so the range did not run out.")
    head.run("touch /tmp/gate-open")
    first.wait_for("SUCCEEDED")
    return [first, second]


def twenty_jobs(cluster, narrow):
    """The report's own numbers: jobs of one minute, all at once, on three nodes with one CPU each."""
    machine = node(1, REPORTED_PORTS, narrow)
    cluster.start(machine, [machine, machine])
    jobs = [cluster.submit("one_task.py", 60) for _ in range(20)]
    if narrow:
        cluster.wait_until(
            "the ports have run out",
            lambda: not free_ports(cluster.head, REPORTED_PORTS),
            timeout=600,
            every=1,
        )
    return jobs


@pytest.fixture(scope="module")
def aftermath(cluster, trigger, full_scale):
    jobs = twenty_jobs(cluster, trigger) if full_scale else two_jobs(cluster, trigger)

    def unfinished():
        states = cluster.jobs.states()
        return [job for job in jobs if not states[job.name].ended]

    def settle():
        cluster.wait_until(
            "every job has ended or waits for a port",
            lambda: all(waits_for_a_port(cluster, job) for job in unfinished()),
            timeout=3000 if full_scale else 180,
            every=10 if full_scale else 1,
        )

    settle()
    began = time.monotonic()
    if unfinished():
        # A later job that runs from start to end shows that there are ports again, and time enough.
        cluster.submit("one_task.py", 0, name="witness").wait_for("SUCCEEDED", timeout=300)
        # A worker that finds no port is replaced after a minute. At full scale, a driver is given longer.
        patience = 90 if full_scale else PATIENCE_SECONDS - (time.monotonic() - began)
        cluster.watch("every job has ended", lambda: not unfinished(), seconds=max(patience, 0), every=2)
        settle()

    stuck = [job.name for job in unfinished()]
    states = cluster.jobs.states()
    failed = [job for job in jobs if states[job.name].status == "FAILED"]
    for job in failed:
        if NO_PORT not in states[job.name].message + job.logs():
            raise SceneError(f"Job {job.name} failed for another reason: {states[job.name].message}")
    return Aftermath(len(jobs), stuck, [job.name for job in failed], time.monotonic() - began)


@known(affects="<2.12", reported_on="2.2.0", issue=32215)
def test_job_never_finishes(aftermath):
    """A job whose driver finds no free port stays RUNNING for ever."""
    assert not aftermath.stuck, (
        f"{len(aftermath.stuck)} of {aftermath.jobs} jobs still RUNNING and not past ray.init() "
        f"({', '.join(aftermath.stuck)}), {aftermath.watched:.0f} s after the others ended, "
        "though a later job has succeeded"
    )


@known(affects=">=2.12", issue=32215)
def test_job_fails_without_port(aftermath):
    """A job whose driver finds no free port fails, where it could have waited its turn."""
    assert not aftermath.refused, (
        f'{len(aftermath.refused)} of {aftermath.jobs} jobs FAILED with "{NO_PORT}" '
        f"({', '.join(aftermath.refused)})"
    )
