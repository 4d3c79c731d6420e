"""The rolling update that both scenes act out. They differ in where Serve is first started."""

import time

import pytest

from ray_bisect.toolkit import Node, SceneError, Untestable

CONTROLLER = "SERVE_CONTROLLER_ACTOR"
PATIENCE_SECONDS = 5
PAGE_SECONDS = 4
# On a busy machine the controller would kill a proxy that takes 5 s to start, and the deployment would fail.
PATIENT = {"RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "120"}
# Anchored, since the raylet's own arguments name these scripts too.
STARTING_WORKER = r"^[^ ]*python[^ ]* (-u )?[^ ]*(setup|default)_worker\.py"
RUNNING_CONTROLLER = "^ray::(ServeController|SERVE_CONTROLLER)"


class ServeCluster:
    def __init__(self, cluster, overlap, full_scale):
        self.cluster = cluster
        self.overlap = overlap
        self.full_scale = full_scale

    def start(self, workers):
        cluster = self.cluster
        head = Node(
            cpus=0,
            storage=cluster.add_redis(),
            variables=PATIENT,
            quick_failure_detection=not self.full_scale,
        )
        cluster.start(head, [Node(cpus=1, variables=PATIENT)] * workers, via=cluster.add_switch())

    def deploy_from(self, node):
        cluster = self.cluster
        node.run_program("deploy.py", timeout=400)

        # Early releases put the proxy where Serve was started, and later ones on the head.
        def answers():
            urls = {f"http://{place.name}:8000/" for place in (cluster.head, node)}
            return any(node.http(url, quiet=True).text == "hello" for url in urls)

        cluster.wait_until("the application answers", answers, timeout=180, every=1)
        for worker in cluster.workers:
            worker.wait_for_agent()

    def update_head(self):
        """Swaps the head for a new one. Returns the symptom, or None if Serve recovered."""
        cluster, old = self.cluster, self.cluster.head
        old_id = cluster.wait_until("the head lists itself", lambda: cluster.dashboard.node(old)).id
        if self.overlap:
            began = time.monotonic()
            new = cluster.add_head()
            head_seconds = self._start_serve_on(new) - began
            cluster.promote(new)
            cluster.stop(old)
        else:
            cluster.stop(old)
            began = time.monotonic()
            cluster.replace(old)
            head_seconds = time.monotonic() - began
        cluster.wait_until(
            "the old head is listed as dead", lambda: cluster.dashboard.is_dead(old), timeout=300, every=1
        )
        return self._symptom(old_id, patience=PATIENCE_SECONDS + head_seconds / 2)

    def _start_serve_on(self, head):
        """Returns when it had connected. Like a Service, the scene does not wait for ever for it to end."""
        process = head.spawn("serve start --http-host 0.0.0.0 2>&1 | tee /tmp/serve-start", log="serve-start")

        def ended():
            return head.run(f"kill -0 {process}", check=False, quiet=True).status != 0

        self.cluster.wait_until(
            "`serve start` has connected",
            lambda: b"Connected to Ray" in (head.read("/tmp/serve-start") or b"") or ended(),
            timeout=300,
            every=1,
        )
        connected = time.monotonic()
        # Where a new head gives the old one up at once, this already waits on the stuck controller.
        self.cluster.watch("`serve start` has ended", ended, seconds=2 * PATIENCE_SECONDS, every=0.5)
        return connected

    def _symptom(self, old_id, patience):
        cluster, began = self.cluster, time.monotonic()

        def recovered():
            # For a while the new head still lists the dead controller as ALIVE, on the old head.
            controller = cluster.dashboard.actor(CONTROLLER)
            if controller and controller.state == "DEAD":
                raise Untestable(
                    "The controller dies for good with its head: there is no restart to get stuck."
                )
            is_back = controller and controller.state == "ALIVE" and controller.node_id != old_id
            return is_back and cluster.dashboard.serve_status(timeout=30).ok

        if cluster.watch(
            "the controller is back and the Serve page loads", recovered, seconds=patience, every=1
        ):
            return None
        if self._controller_is_nowhere():
            page = cluster.dashboard.serve_status(timeout=PAGE_SECONDS)
            if not all(map(cluster.dashboard.is_alive, cluster.nodes)):
                raise SceneError("A node was lost beside the old head, so the scene is not the report's.")
            if not page.ok and self._controller_is_nowhere():
                return (
                    f"{time.monotonic() - began:.0f} s after the old head was listed as dead, the controller "
                    f"is RESTARTING with no process, and the Serve page gets {page}"
                )
        cluster.wait_until("the controller is back and the Serve page loads", recovered, timeout=300, every=1)
        return None

    def _controller_is_nowhere(self):
        """RESTARTING also covers a controller that is only slow to start, but that one has a process."""
        cluster = self.cluster
        for node in cluster.nodes:
            # A head with no CPUs keeps no idle worker, so one there is about to become an actor.
            patterns = [
                STARTING_WORKER,
                RUNNING_CONTROLLER,
                *(["^ray::IDLE"] if node is cluster.head else []),
            ]
            if node.run(["pgrep", "-f", "|".join(patterns)], check=False, quiet=True).status != 1:
                return False
        controller = cluster.dashboard.actor(CONTROLLER)
        return controller is not None and controller.state == "RESTARTING"


@pytest.fixture(scope="module")
def serve(cluster, trigger, full_scale):
    """In the control, the old head is retired before the new one starts."""
    return ServeCluster(cluster, overlap=trigger, full_scale=full_scale)
