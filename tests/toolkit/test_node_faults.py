"""Each fault on a worker of one real Ray cluster, as its head sees it."""

import pytest

from ray_bisect.toolkit import Node

pytestmark = pytest.mark.engine

# A silent node is otherwise given most of a minute.
HEAD = Node(cpus=0, quick_failure_detection=True, variables={"RAY_health_check_timeout_ms": "2000"})


@pytest.fixture(scope="module")
def cluster(cluster_on):
    with cluster_on("2.23.0") as cluster:
        cluster.start(HEAD)
        yield cluster


def until(cluster, condition, node):
    cluster.wait_until(f"{node.name} {condition.__name__}", lambda: condition(node), timeout=120, every=1)


@pytest.fixture
def worker(cluster):
    worker = cluster.add_worker(Node(cpus=0))
    until(cluster, cluster.dashboard.is_alive, worker)
    yield worker
    if worker.meant_to_run:
        cluster.kill(worker)


def test_a_partitioned_worker_is_given_up_and_reaches_the_head_after_healing(cluster, worker):
    url = f"http://{cluster.head.address}:8265/api/version"
    cluster.partition(worker)
    assert worker.http(url, timeout=2).timed_out
    until(cluster, cluster.dashboard.is_dead, worker)
    cluster.heal()
    assert worker.http(url, timeout=60).json()["ray_version"] == "2.23.0"


def test_a_paused_worker_is_given_up_and_its_processes_go_on_afterwards(cluster, worker):
    process = worker.spawn("sleep 600", log="sleeper")
    cluster.pause(worker)
    until(cluster, cluster.dashboard.is_dead, worker)
    cluster.resume(worker)
    assert worker.run(f"ps -o stat= -p {process}").stdout.startswith("S")


def test_a_restarted_worker_joins_as_a_new_node_at_its_address(cluster, worker):
    before = cluster.dashboard.node(worker)
    cluster.restart(worker)

    def states():
        return {node.id: node.state for node in cluster.dashboard.nodes() if node.address == before.address}

    cluster.wait_until("its first life is over", lambda: states()[before.id] == "DEAD", timeout=120, every=1)
    assert sorted(states().values()) == ["ALIVE", "DEAD"]
    assert worker.run("ip route show default").stdout == ""


def test_a_stopped_workers_replacement_has_its_name_and_a_new_address(cluster, worker):
    cluster.stop(worker)
    fresh = cluster.replace(worker)
    until(cluster, cluster.dashboard.is_dead, worker)
    assert cluster.dashboard.is_alive(fresh)
    assert (fresh.name, cluster.workers[-1]) == (worker.name, fresh)
    assert fresh.address != worker.address
