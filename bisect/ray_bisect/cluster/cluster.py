"""A cluster, as a scene sees it."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from packaging.version import Version

from ray_bisect.cluster.container import Container
from ray_bisect.cluster.node import GCS_PORT, Node, RayNode
from ray_bisect.cluster.sandbox import MEGABYTE, Sandbox
from ray_bisect.model.errors import DeadlineError, SceneError

T = TypeVar("T")

_LISTENS = "for _ in {1..20}; do (: </dev/tcp/$0/$1) 2>/dev/null && exit; sleep 0.05; done; exit 1"


class Cluster:
    """Starts empty. The plugin collects its logs and removes it when the scene is over."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.timeline = sandbox.timeline
        self.workers: list[RayNode] = []
        self.containers: list[Container] = []
        self._head: RayNode | None = None

    @property
    def ray(self) -> Version:
        return Version(self.sandbox.environment.contents.ray)

    @property
    def head(self) -> RayNode:
        if self._head is None:
            raise SceneError("The cluster has no head yet: call cluster.start() first.")
        return self._head

    @property
    def nodes(self) -> list[RayNode]:
        return [self.head, *self.workers]

    def start(self, head: Node | None = None, workers: Sequence[Node] = ()) -> None:
        """Starts a head and its workers, all at once, and returns when each has joined."""
        if self._head is not None:
            raise SceneError("The cluster has been started already.")
        with ThreadPoolExecutor(len(workers) + 1) as pool:
            # The head goes first and alone, since everything else waits for it.
            self._head = self.add_node("head", head or Node())
            head_up = pool.submit(self._head.start_ray)
            joining = [
                pool.submit(self._join, f"worker-{number}", spec, head_up)
                for number, spec in enumerate(workers, start=1)
            ]
        head_up.result()
        self.workers += [worker.result() for worker in joining]

    def _join(self, name: str, spec: Node, head_up: Future[None]) -> RayNode:
        worker = self.add_node(name, spec)
        listens = ["bash", "-c", _LISTENS, self.head.address, str(GCS_PORT)]
        while not head_up.done() and worker.run(listens, check=False, quiet=True).status != 0:
            pass
        if head_up.done():
            head_up.result()
        worker.start_ray(join=f"{self.head.address}:{GCS_PORT}")
        return worker

    def add_node(self, name: str, spec: Node | None = None, *, aliases: Sequence[str] = ()) -> RayNode:
        """A node on which Ray is installed and not yet started."""
        spec = spec or Node()
        # Ray wants some room in /dev/shm beyond the object store.
        container, address = self._boot(
            name, aliases, spec.variables, spec.memory_mb, 2 * spec.object_store_mb
        )
        node = RayNode(self.sandbox, name, container, address, spec)
        self.containers.append(node)
        return node

    def add_container(
        self, name: str, *, aliases: Sequence[str] = (), variables: Mapping[str, str] | None = None
    ) -> Container:
        """An idle container for a service. The others reach it by its name and its aliases."""
        container, address = self._boot(name, aliases, variables or {}, 1024, 64)
        service = Container(self.sandbox, name, container, address)
        self.containers.append(service)
        return service

    def _boot(
        self, name: str, aliases: Sequence[str], variables: Mapping[str, str], memory_mb: int, shared_mb: int
    ) -> tuple[str, str]:
        container = self.sandbox.create_container(
            name,
            aliases=aliases,
            variables=variables,
            memory=memory_mb * MEGABYTE,
            shared_memory=shared_mb * MEGABYTE,
        )
        address = self.sandbox.start_container(container)
        self.timeline.action(f"container started at {address}", name)
        return container, address

    def wait_until(
        self, what: str, condition: Callable[[], T | None], *, timeout: float = 60, every: float = 0.25
    ) -> T:
        """The condition's first true value. Running out of time is an `error`, never a verdict."""
        seen = self.watch(what, condition, seconds=timeout, every=every)
        if seen is None:
            raise DeadlineError(f"Waited {timeout:g} s in vain until {what}.")
        return seen

    def watch(
        self, what: str, condition: Callable[[], T | None], *, seconds: float, every: float = 0.25
    ) -> T | None:
        """The condition's first true value, or None if a look taken after `seconds` still finds none."""
        deadline = time.monotonic() + seconds
        while True:
            last_look = time.monotonic() >= deadline
            if seen := condition():
                self.timeline.observation(what)
                return seen
            if last_look:
                self.timeline.observation(f"not within {seconds:.3g} s: {what}")
                return None
            time.sleep(max(0.0, min(every, deadline - time.monotonic())))

    def note(self, text: str) -> None:
        """Puts an observation on the trial's timeline."""
        self.timeline.observation(text)

    def wind_up(self, logs: Path) -> list[str]:
        """Saves every container's logs, and returns the mishaps that make the scene worthless."""
        uses: Counter[str] = Counter()
        with ThreadPoolExecutor(2 * len(self.containers) or 1) as pool:
            mishaps = [pool.submit(container.mishap) for container in self.containers]
            copies = []
            for container in self.containers:
                uses[container.name] += 1
                suffix = f".{uses[container.name]}" if uses[container.name] > 1 else ""
                copies.append(pool.submit(container.save_logs, logs / f"{container.name}{suffix}"))
        for copy in copies:
            copy.result()
        return [found for mishap in mishaps if (found := mishap.result())]
