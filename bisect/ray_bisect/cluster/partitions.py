"""Cutting the network between containers, and mending it."""

from collections.abc import Sequence

from ray_bisect.cluster.container import Container
from ray_bisect.engine import execute
from ray_bisect.model.errors import SceneError

# Frames sent to nobody vanish, as on a cut wire. A blackhole route would tell the sender at once.
_NOBODY = "02:00:00:00:00:01"


class Partitions:
    def __init__(self) -> None:
        self._unreachable: dict[Container, set[str]] = {}

    def cut(self, side: Sequence[Container], other_side: Sequence[Container]) -> None:
        if not side or not other_side or set(side) & set(other_side):
            raise SceneError("A partition needs two sides, and no container can be on both.")
        for here, there in ((side, other_side), (other_side, side)):
            for container in here:
                self._unreachable.setdefault(container, set()).update(far.address for far in there)
                self.restore(container)

    def restore(self, container: Container) -> None:
        """Lays a container's cuts again, which its restart wipes."""
        addresses = sorted(self._unreachable.get(container, ()))
        _configure(container, [f"replace {address} lladdr {_NOBODY} nud permanent" for address in addresses])

    def heal(self) -> None:
        for container in list(self._unreachable):
            _configure(container, ["flush nud permanent"])
            del self._unreachable[container]


def _configure(container: Container, changes: Sequence[str]) -> None:
    if not changes or not container.meant_to_run:
        return
    if container.paused:
        raise SceneError(f"The network of {container.name} cannot be changed while it is paused.")
    script = " && ".join(f"ip neighbour {change} dev eth0" for change in changes)
    # Not through `run`, whose commands lose the right to change the network.
    done = execute(container.sandbox.engine, container.id, ["sh", "-c", script], timeout=60)
    if done.status != 0:
        raise SceneError(f"The network of {container.name} could not be changed: {done.output.strip()}")
